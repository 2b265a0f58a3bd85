import { inputProblem } from '../../agent/input.js';
import type { Definition } from '../../definition/definition.js';
import type { Harness } from '../../kernel/harness.js';
import type { Json } from '../../kernel/json.js';
import { checkKeys, checkName, checkPositive, misconfigured } from '../../kernel/options.js';
import { Budgets } from '../../store/budgets.js';
import type { Tool } from '../../tool/tool.js';
import { unknownName } from '../assignment.js';
import type { Standing } from '../standing.js';
import { Archive } from './archive.js';
import { checkCommand } from './command-shapes.js';
import { type BoardRoleOptions, type Roles, rolesOf } from './roles.js';
import { BoardRun } from './run.js';
import { goalCommand, type Ledger, ledgerFold, OPENING } from './state.js';
import { boardTools } from './tools.js';

export interface BoardOptions {
  name: string;
  description?: string;
  /** Who can be given a task. A goal, or a task that names no role, goes to the first. */
  roles: Readonly<Record<string, BoardRoleOptions['agent'] | BoardRoleOptions>>;
  /** The most child sessions at once. Default 8. */
  concurrency?: number;
  /** A named budget that every task draws on, besides those of the board's own session. */
  budget?: string;
}

/**
 * Defines a task board. Started with a goal, it works until no task is left. It also has a standing session, which
 * `runtime.board(name)`, `perdure board` and the HTTP routes reach.
 */
export function board(options: BoardOptions): Definition {
  const subject = `Board "${options?.name}"`;
  checkKeys(subject, options, ['name', 'description', 'roles', 'concurrency', 'budget']);
  const { name, description, concurrency = 8, budget } = options;
  checkName('board', name);
  checkPositive(subject, { concurrency });
  if (budget !== undefined && typeof budget !== 'string')
    throw misconfigured(subject, '"budget" must be the name of one.');
  const roles = rolesOf(subject, options.roles);
  const setup = { name, roles, concurrency, budget };
  const definition: Standing = {
    kind: 'board',
    name,
    description,
    members: [...roles.values()].flatMap(({ agent }) => (agent === 'outside' ? [] : agent)),
    opening: OPENING,
    harness: ({ database, nameOf }): Harness<Ledger> => ({
      name,
      replays: false,
      fold: ledgerFold,
      async run(turn) {
        const archive = await turn.parts.persist(() => Archive.open(database, turn.session, turn.state));
        return new BoardRun(turn, { ...setup, nameOf, budgets: new Budgets(database) }, archive).run();
      },
    }),
    checkInput: (input) => inputProblem(input) ?? goalProblem(input, roles),
  };
  return definition;
}

/** The tools with which an agent adds tasks and hands its own on. With a name, it adds to that standing board. */
board.tools = (name?: string): Tool[] => boardTools(name);

async function goalProblem(input: Json, roles: Roles): Promise<string | undefined> {
  const checked = await checkCommand(goalCommand(input, 1));
  if ('problem' in checked) return checked.problem;
  const tasks = checked.value.type === 'add' ? checked.value.tasks : [];
  const role = tasks.find((task) => task.role !== undefined && !roles.has(task.role))?.role;
  return role && unknownName('role', role, [...roles.keys()]);
}
