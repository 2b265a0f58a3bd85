import { PerdureError } from '../../kernel/errors.js';
import { digest } from '../../kernel/ids.js';
import { canonical } from '../../kernel/json.js';
import { unknownName } from '../assignment.js';
import { findCycle, findRepeat } from '../graph.js';
import type { Task } from './api.js';
import { type BoardCommand, isTaskId } from './command-shapes.js';
import type { Roles } from './roles.js';
import { isFinal, standingOf } from './state.js';

export type AddCommand = BoardCommand & { type: 'add' };

/** The ids of earlier tasks that the command could mean. */
export function idsNamedBy({ tasks, scope }: AddCommand): string[] {
  const named = tasks.flatMap(({ id, dependsOn = [] }) => (id === undefined ? dependsOn : [id, ...dependsOn]));
  return [...new Set(scope ? named.flatMap((id) => [id, `${scope}.${id}`]) : named)];
}

/** The ids of all of the command's tasks, and those of the tasks that are new. Throws if any is refused. */
export function tasksToAdd(
  command: AddCommand,
  roles: Roles,
  known: ReadonlyMap<string, Task>,
  { now, salt }: { now: number; salt: string },
): { ids: string[]; added: Task[] } {
  const scoped = (id: string): string => (command.scope ? `${command.scope}.${id}` : id);
  const named = command.tasks.map((task, index) => ({
    ...task,
    id: scoped(task.id ?? `t-${digest(salt, index).slice(0, 10)}`),
  }));
  const ids = new Set(named.map(({ id }) => id));
  const exists = (id: string): boolean => ids.has(id) || known.has(id);
  const [usual = ''] = roles.keys();
  const drafts = named.map(({ role = usual, priority = 0, dependsOn = [], ...task }) => ({
    ...task,
    role,
    priority,
    dependsOn: [...new Set(dependsOn.map((id) => (exists(scoped(id)) ? scoped(id) : id)))],
  }));

  const repeated = findRepeat(drafts);
  if (repeated) throw invalid(`Two tasks have the id "${repeated}".`);
  for (const { id, title, input, role, dependsOn } of drafts) {
    if (!isTaskId(id)) throw invalid(`The id "${id}" is over the limit of 200 characters.`);
    if (!roles.has(role)) throw invalid(`Task "${id}": ${unknownName('role', role, [...roles.keys()])}`);
    const missing = dependsOn.find((other) => !exists(other));
    if (missing) throw invalid(`Task "${id}" depends on "${missing}", but there is no such task.`);
    const earlier = known.get(id);
    if (
      earlier &&
      canonical([earlier.title, earlier.input, earlier.dependsOn]) !== canonical([title, input, dependsOn])
    )
      throw new PerdureError('conflict', `There is already a different task "${id}". Choose another id.`);
  }
  // No earlier task can depend on a new one, so a cycle would lie wholly among these.
  const cycle = findCycle(drafts);
  if (cycle) throw invalid(`The tasks depend on each other in a cycle: ${cycle}.`);

  const fresh = { attempts: 0, notes: [], assignee: null, lease: null, result: null, by: command.by ?? null };
  const added = drafts
    .filter(({ id }) => !known.has(id))
    .map((draft) => ({ ...draft, ...fresh, ...dependencies(draft.dependsOn, known), createdAt: now, updatedAt: now }));
  return { ids: [...ids], added };
}

function dependencies(
  dependsOn: string[],
  known: ReadonlyMap<string, Task>,
): Pick<Task, 'context' | 'status' | 'error'> {
  const ended = dependsOn.flatMap((id) => known.get(id) ?? []).filter(({ status }) => isFinal(status));
  const context = ended
    .filter(({ status }) => status === 'done')
    .map(({ id, title, result }) => ({ id, title, result }));
  const lost = ended.find(({ status }) => status !== 'done');
  return { context, ...standingOf({ context, dependsOn }, lost) };
}

function invalid(message: string): PerdureError {
  return new PerdureError('invalid_input', message);
}
