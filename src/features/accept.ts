import { PerdureError } from '../kernel/errors.js';
import { type Json, toJson } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import type { NewSession } from '../kernel/store.js';
import { didYouMean } from '../kernel/suggest.js';
import { redactionsFor } from '../runtime/guards.js';
import type { Parts } from '../runtime/parts.js';
import type { Role } from '../store/keys.js';
import { redact } from '../tool/redact.js';

// An operation's schema checks the shape of its input. These check what depends on the runtime, such as its limits, and
// what code that is no operation is given. What passes is plain JSON, within the limits and free of secrets.

export function invalid(message: string): PerdureError {
  return new PerdureError('invalid_input', message);
}

/** A misspelt option would be ignored in silence, and it may be the id that makes a retry safe. */
export function acceptOptions(method: string, options: unknown, known: readonly string[]): void {
  checkKeys(`${method}()`, options, known, (subject, problem) => invalid(`${subject}: ${problem}`));
}

export function acceptValue({ limits, secrets }: Parts, value: unknown): Json {
  const json = toJson(value, limits.jsonDepth) ?? null;
  const text = JSON.stringify(json);
  const bytes = Buffer.byteLength(text);
  if (bytes > limits.messageBytes) {
    throw new PerdureError(
      'limit_exceeded',
      `The message is ${bytes} bytes, over the limit of ${limits.messageBytes} bytes.`,
    );
  }
  const clean = secrets.scrubJson(text);
  return clean === text ? json : JSON.parse(clean);
}

/** An input for `agent`, redacted, and checked against its definition if this process has it. */
export async function acceptInput(parts: Parts, agent: string, value: unknown, session?: NewSession): Promise<Json> {
  const input = redact(redactionsFor(parts, session ?? { harness: agent }), acceptValue(parts, value), 'input');
  const problem = await parts.roster.find(agent)?.checkInput?.(input);
  if (problem) throw invalid(`The input for "${agent}" is invalid. ${problem}`);
  return input;
}

/** Whether text can be a key in either database, and come back the same. */
export function isStorable(text: unknown): text is string {
  return typeof text === 'string' && !/[\p{Cc}\p{Cs}]/u.test(text);
}

export function acceptId({ limits }: Parts, what: string, id: unknown): string {
  // A URL path cannot hold "." or ".." as a segment, however it is escaped.
  if (!isStorable(id) || id.trim() === '' || id === '.' || id === '..') {
    throw invalid(
      `The ${what} ${JSON.stringify(id)?.slice(0, 60)} is invalid: it must be text that is not empty and has no control characters, other than "." and "..".`,
    );
  }
  if (id.length <= limits.idChars) return id;
  throw new PerdureError(
    'limit_exceeded',
    `The ${what} has ${id.length} characters, over the limit of ${limits.idChars}.`,
  );
}

/** A user's name must fit in that of their memory's scope. */
export function acceptUser(parts: Parts, given: unknown): string {
  const user = acceptId(parts, 'user', given);
  acceptId(parts, "user's memory scope", `user:${user}`);
  return user;
}

export function acceptMetadata(parts: Parts, metadata: Readonly<Record<string, string>>): Json {
  const { metadataKeys, metadataBytes } = parts.limits;
  const [keys, bytes] = [Object.keys(metadata).length, Buffer.byteLength(JSON.stringify(metadata))];
  if (keys <= metadataKeys && bytes <= metadataBytes) return acceptValue(parts, metadata);
  const excess =
    keys > metadataKeys
      ? `${keys} keys, over the limit of ${metadataKeys}`
      : `${bytes} bytes, over the limit of ${metadataBytes}`;
  throw new PerdureError('limit_exceeded', `The metadata has ${excess}.`);
}

/** For the names that operators choose: tenants, budgets and checkpoints. */
export function acceptName(what: string, name: unknown): string {
  if (typeof name === 'string' && /^[\p{L}\p{N}_][\p{L}\p{N}_.:@|+-]{0,99}$/u.test(name)) return name;
  throw invalid(
    `The ${what} name ${JSON.stringify(name)?.slice(0, 120)} is invalid: use up to 100 letters, digits and "_.:@|+-", starting with a letter or digit.`,
  );
}

export function acceptKeyName(role: Role, name: string | undefined): void {
  if (name !== undefined) acceptName('key', name);
  else if (role === 'user')
    throw invalid('A key with the role user needs a name, which is the "user" of its sessions.');
}

export function acceptCount(
  what: string,
  value: unknown,
  least: number,
  most: number = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value === 'number' && Number.isInteger(value) && value >= least && value <= most) return value;
  throw invalid(
    `"${what}" is ${String(value)}, but must be a whole number ${most === Number.MAX_SAFE_INTEGER ? `of at least ${least}` : `from ${least} to ${most}`}.`,
  );
}

export function acceptTime(what: string, time: Date | number | string | undefined): number | undefined {
  const ms = time === undefined ? undefined : new Date(time).getTime();
  if (Number.isNaN(ms)) throw invalid(`"${what}" is ${String(time)}, but must be a Date or milliseconds since 1970.`);
  return ms;
}

export function acceptChoice<Choice extends string>(what: string, value: unknown, choices: readonly Choice[]): Choice {
  const choice = choices.find((each) => each === value);
  if (choice !== undefined) return choice;
  throw invalid(notOneOf(what, value, choices));
}

export function notOneOf(what: string, value: unknown, choices: readonly string[]): string {
  return `"${what}" is ${JSON.stringify(value)}, but must be one of ${choices.join(', ')}.${didYouMean(String(value), choices)}`;
}

export function acceptText(parts: Parts, what: string, value: unknown): string | undefined {
  if (value === undefined) return undefined;
  if (typeof value === 'string') return String(acceptValue(parts, value));
  throw invalid(`"${what}" must be text.`);
}
