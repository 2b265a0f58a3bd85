import { type Definition, isDefinition } from '../../definition/definition.js';
import { isRecord } from '../../kernel/json.js';
import { checkKeys, checkName, checkPositive, misconfigured } from '../../kernel/options.js';
import { unknownName } from '../assignment.js';

export interface BoardRoleOptions {
  /** With `outside`, its tasks wait to be claimed. */
  agent: Definition | 'outside';
  /** Another role, or `person`, who must accept each result. */
  review?: string;
  /** How often a task may be started. Default 3 if it is reviewed or claimed, and otherwise 1. */
  attempts?: number;
  /** The most tasks of this role that are worked on at once. */
  concurrency?: number;
}

export type Role = BoardRoleOptions & { attempts: number };
export type Roles = ReadonlyMap<string, Role>;
export const PERSON = 'person';
const WHO = 'it needs an agent, a workflow or "outside".';

export function rolesOf(
  subject: string,
  given: Readonly<Record<string, BoardRoleOptions['agent'] | BoardRoleOptions>>,
): Roles {
  if (!isRecord(given) || Object.keys(given).length === 0)
    throw misconfigured(subject, '"roles" must name at least one, as in { writer: agent({ … }) }.');
  const roles = new Map<string, Role>();
  for (const [name, value] of Object.entries(given)) {
    const where = `${subject}, in the role "${name}"`;
    checkName('role', name);
    if (name === PERSON) throw misconfigured(where, 'that name is kept for review by a person.');
    if (typeof value === 'string' && value !== 'outside') throw misconfigured(where, WHO);
    const role = value === 'outside' || isDefinition(value) ? { agent: value } : value;
    checkKeys(where, role, ['agent', 'review', 'attempts', 'concurrency']);
    const { agent, review, concurrency, attempts = review || agent === 'outside' ? 3 : 1 }: BoardRoleOptions = role;
    if (agent !== 'outside' && !isDefinition(agent)) throw misconfigured(where, WHO);
    checkPositive(where, { attempts, concurrency });
    roles.set(name, { agent, review, attempts, concurrency });
  }
  const reviewers = [...[...roles].flatMap(([name, { agent }]) => (agent === 'outside' ? [] : name)), PERSON];
  for (const [name, { review }] of roles) {
    if (review !== undefined && !reviewers.includes(review))
      throw misconfigured(`${subject}, in the role "${name}"`, unknownName('reviewer', review, reviewers));
  }
  return roles;
}
