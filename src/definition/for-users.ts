import { checkKeys, misconfigured } from '../kernel/options.js';
import { checkNames } from '../tool/policy.js';

/** What the role `user` is shown of its own sessions, besides the conversation. */
export interface Shown {
  /** The arguments, results and errors of all tools, or of those whose names match. By default, only their names. */
  tools?: boolean | readonly string[];
  /** The model's reasoning, which may quote instructions and results. Default true. */
  reasoning?: boolean;
  /** Tokens and dollars. Default false. */
  costs?: boolean;
  /** The whole log and its traces, which hold the instructions and all of the above. Default false. */
  traces?: boolean;
}

export type ForUsers = boolean | Shown;

/** Undefined if the role `user` may not start it. */
export function shownOf(subject: string, forUsers: ForUsers = false): Shown | undefined {
  if (typeof forUsers === 'boolean') return forUsers ? {} : undefined;
  if (typeof forUsers !== 'object' || forUsers === null)
    throw misconfigured(subject, '"forUsers" must be true, false, or what users are shown, as in { tools: true }.');
  const inside = `${subject}, in "forUsers"`;
  checkKeys(inside, forUsers, ['tools', 'reasoning', 'costs', 'traces']);
  const { tools, ...flags } = forUsers;
  if (typeof tools !== 'boolean') checkNames(inside, 'tools', tools);
  for (const [name, flag] of Object.entries(flags))
    if (flag !== undefined && typeof flag !== 'boolean')
      throw misconfigured(inside, `"${name}" must be true or false.`);
  return forUsers;
}
