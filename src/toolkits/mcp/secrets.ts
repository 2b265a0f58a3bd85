import { isRecord } from '../../kernel/json.js';
import { tryJson } from '../../net/exact-json.js';
import { isSecretName, urlPassword, withoutScheme } from '../secret-names.js';
import type { McpServerForUsers } from './options.js';

/** `--token=abc`, `API_KEY=abc` or `Authorization: abc`. */
const NAMED_VALUE = /^([\w-]+)[=:](.+)$/s;

/** The credentials in a server's options, which it may print or quote. */
export function credentialsOf({ env, headers, args = [], oauth }: McpServerForUsers): string[] {
  const inArgs = args.map((arg, at): [string, string] => [flagOf(args[at - 1], arg), arg]);
  const named = {
    ...env,
    ...(typeof headers === 'object' && headers),
    ...(oauth && { clientSecret: oauth.clientSecret }),
  };
  return [...Object.entries(named), ...inArgs].flatMap(secretsIn);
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
