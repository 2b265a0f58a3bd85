import { isRecord } from '../../kernel/json.js';
import { REDACTED } from '../../kernel/keys.js';
import { tryJson } from '../../net/exact-json.js';
import { isSecretName, urlPassword, withoutScheme } from '../secret-names.js';
import type { McpServerOptions } from './options.js';

/** As in the log: a shorter value would turn up in honest text. */
const SHORTEST_CHARS = 8;
/** `--token=abc`, `API_KEY=abc` or `Authorization: abc`. */
const NAMED_VALUE = /^([\w-]+)[=:](.+)$/s;

/** The credentials in a server's options, which it may print or quote. */
export function credentialsOf({ env, headers, args = [] }: McpServerOptions): string[] {
  const inArgs = args.map((arg, at): [string, string] => [flagOf(args[at - 1], arg), arg]);
  return [...Object.entries({ ...env, ...headers }), ...inArgs].flatMap(secretsIn);
}

export function redacted(text: string, secrets: readonly string[]): string {
  // Longest first, so that a secret which holds another goes whole.
  const known = secrets.filter(({ length }) => length >= SHORTEST_CHARS).sort((a, b) => b.length - a.length);
  return known.reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
}

/** The flag whose value `arg` is, if any. A switch such as `--no-auth` takes none. */
function flagOf(previous: string | undefined, arg: string): string {
  return previous && /^--?(?!-?no-)[\w-]+$/.test(previous) && !arg.startsWith('-') ? previous : '';
}

function secretsIn([name, value]: [string, unknown]): string[] {
  if (typeof value !== 'string' || !value) return [];
  const password = urlPassword(value);
  const own = [...(isSecretName(name) ? [withoutScheme(value)] : []), ...(password ? [password] : [])];
  return [...own, ...namedValuesIn(value).flatMap(secretsIn)];
}

/** Some servers take their headers as one argument each, or all as JSON in one variable. */
function namedValuesIn(text: string): [string, unknown][] {
  const json = tryJson(text);
  if (isRecord(json)) return Object.entries(json);
  const [, name, value] = NAMED_VALUE.exec(text) ?? [];
  return name ? [[name, value]] : [];
}
