import { isRecord } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';
import { isInputVariable, respellVariables, withEditorVariables } from '../toolkits/mcp/variables.js';
import { isSecretName, urlPassword, withoutScheme } from '../toolkits/secret-names.js';
import type { KeyPath, Problem } from './source.js';

export type Variables = Readonly<Record<string, string | undefined>>;

export interface Filled {
  data: unknown;
  /** The credentials among the values, for the runtime to keep out of the log. */
  secrets: string[];
  problems: Problem[];
}

/** An escape, a reference, or the start of one that is malformed. */
const REFERENCE = /\$\$\{|\$\{(?:([A-Za-z_]\w*)(?::-([^{}]*))?\})?/g;
const CREDENTIAL_GROUPS: readonly PropertyKey[] = ['credentials', 'headers', 'query'];

/** Replaces references in values, after parsing and only once, so a variable can never add a key or another reference. */
export function fillVariables(data: unknown, env: Variables, folder: string): Filled {
  const secrets: string[] = [];
  const problems: Problem[] = [];

  function fillText(written: string, path: KeyPath): string {
    // A server's block is often pasted from an editor, which spells variables its own way.
    const [text, variables] = inServers(path)
      ? [respellVariables(written), withEditorVariables(env, folder)]
      : [written, env];
    const isSecret = holdsSecret(path);
    const inGroup = path.at(-1) !== 'user' && path.some((part) => CREDENTIAL_GROUPS.includes(part));
    const filled = text.replace(REFERENCE, (whole, name: string | undefined, fallback: string | undefined) => {
      if (whole === '$${') return '${';
      const given = name && Object.hasOwn(variables, name) ? variables[name] : undefined;
      if (name && given && (isSecret || inGroup || isSecretName(name) || isInputVariable(name)))
        secrets.push(given.trim());
      if (!given && fallback === undefined) problems.push({ path, message: problemOf(name, variables, path) });
      return given || (fallback ?? '');
    });
    if (isSecret) secrets.push(withoutScheme(filled));
    secrets.push(urlPassword(filled) ?? '');
    return filled;
  }

  function fill(value: unknown, path: KeyPath): unknown {
    if (typeof value === 'string') return fillText(value, path);
    if (Array.isArray(value)) return value.map((item, index) => fill(item, [...path, index]));
    if (!isRecord(value)) return value;
    // A server that is switched off needs none of its variables.
    if (inServers(path) && value.disabled === true) return { disabled: true };
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, [...path, key])]));
  }

  return { data: fill(data, []), secrets: secrets.filter(Boolean), problems };
}

function inServers(path: KeyPath): boolean {
  return path.includes('mcp') || path.includes('mcpServers');
}

/** The key's name alone is not enough: under `effects`, a tool called `get_token` holds no secret. */
function holdsSecret(path: KeyPath): boolean {
  const [key = '', parent = ''] = path.map(String).reverse();
  if (['env', 'headers', 'query'].includes(parent)) return isSecretName(key);
  if (path.includes('credentials')) return key === 'bearer' || key === 'password';
  if (key === 'token') return path.includes('slack') && parent !== 'channels';
  return path[0] === 'secrets' || (key === 'apiKey' && parent !== 'patterns');
}

function problemOf(name: string | undefined, variables: Variables, path: KeyPath): string {
  if (path.includes('overrides') && ['once', 'spends', 'recheck'].some((rule) => path.includes(rule)))
    return `"\${" starts a variable of the environment${name ? `, and ${name} is not set` : ''}. An argument of the call is written {{${name ?? 'name'}}}.`;
  if (!name) return `a variable is written \${NAME} or \${NAME:-default}. For the text "\${", write "$\${".`;
  const hint = didYouMean(
    name,
    Object.keys(variables).filter((other) => variables[other]),
  );
  return `the variable ${name} is not set.${hint || ` Set it, or give a default: \${${name}:-…}`}`;
}
