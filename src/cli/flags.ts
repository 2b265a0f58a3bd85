import { userInfo } from 'node:os';
import { type Command, InvalidArgumentError, Option } from 'commander';
import { MAX_PRIORITY } from '../features/sessions/priority.js';
import { messageOf } from '../kernel/errors.js';
import type { Json } from '../kernel/json.js';

/** The flags that every command takes, before or after its name. They are filled in by the time that an action runs. */
export interface Globals {
  db?: string;
  url?: string;
  key?: string;
  tenant?: string;
  json?: boolean;
}

/** Adds one command to the program. Whatever is slow to load is imported inside the action. */
export type AddCommand = (program: Command, globals: Globals) => void;

export function addGlobalFlags(program: Command): Globals {
  return program
    .option('--db <store>', 'a SQLite file or a postgres:// URL (default: PERDURE_DB, or .perdure/perdure.db)', filled)
    .option('--url <url>', 'work on a server instead of a store', filled)
    .option('--key <key>', 'the API key for --url (default: PERDURE_KEY, which other users cannot see)', filled)
    .option('--tenant <name>', 'whose sessions to use (default: default)')
    .option('--json', 'print only JSON on standard output')
    .opts<Globals>();
}

/** `--by`, for a command that leaves a name in the log. */
export function byFlag(): Option {
  return new Option('--by <name>', 'who is acting, for the log').default(osUser(), 'your user name');
}

export function wholeNumber(text: string): number {
  if (/^\d{1,15}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

export function decimal(text: string): number {
  if (/^(\d+\.?\d*|\.\d+)$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a number, such as 0.5.');
}

export function jsonValue(text: string): Json {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new InvalidArgumentError(`It must be JSON, in single quotes for the shell. ${messageOf(error)}`);
  }
}

/** The value that the text spells in JSON, or else the text itself. */
export function jsonOrText(text: string): Json {
  try {
    const value: Json = JSON.parse(text);
    // A long order number, or "1.10", would lose digits as a number.
    return typeof value === 'number' && String(value) !== text.trim() ? text : value;
  } catch {
    return text;
  }
}

export function bindFlag(): Option {
  return new Option('--bind <name=value>', "a value for a policy's scopes; may be repeated").argParser(addPair);
}

export function metaFlag(): Option {
  return new Option('--meta <name=value>', 'a label that tools get as call.metadata; may be repeated').argParser(
    addPair,
  );
}

export function concurrencyKeyFlag(): Option {
  return new Option('--concurrency-key <key>', 'sessions that share this key run one turn at a time, in order');
}

export function priorityFlag(): Option {
  return new Option('--priority <n>', 'when workers are busy, a higher one goes sooner (default: 0)').argParser(
    (text) => {
      if (/^[-+]?\d+$/.test(text) && Math.abs(Number(text)) <= MAX_PRIORITY) return Number(text);
      throw new InvalidArgumentError(`It must be a whole number from -${MAX_PRIORITY} to ${MAX_PRIORITY}.`);
    },
  );
}

function addPair(pair: string, earlier: Record<string, string> = {}): Record<string, string> {
  const at = pair.indexOf('=');
  if (at < 1) throw new InvalidArgumentError('Write it as name=value.');
  return { ...earlier, [pair.slice(0, at)]: pair.slice(at + 1) };
}

/** Collects names that have commas between them, from a flag that may also be repeated. */
export function nameList(text: string, earlier: string[] = []): string[] {
  return [...earlier, ...text.split(/[\s,]+/).filter(Boolean)];
}

/** Collects a flag that may be given several times. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, value];
}

// An unset shell variable must not send the work to some other store.
function filled(text: string): string {
  if (text.trim() !== '') return text;
  throw new InvalidArgumentError('It is empty.');
}

function osUser(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container's user may have no name.
    return process.env.USER;
  }
}
