import { resolve } from 'node:path';
import { isRecord } from '../../kernel/json.js';
import { checkChoice, misconfigured } from '../../kernel/options.js';
import { requireBundled } from '../../kernel/package.js';
import { readSettingsFile } from './file.js';
import { checkMcpOptions, type McpServerForUsers } from './options.js';

const COMMAND_TYPES = ['stdio', 'local'];
export const TYPES = [...COMMAND_TYPES, 'http', 'streamable-http', 'streamableHttp', 'sse'];

/** These matter only to an editor: how it shows, debugs and loads a server, and which calls it asks about. */
export const IGNORED_KEYS = ['description', 'gallery', 'version', 'dev', 'alwaysLoad', 'autoApprove', 'alwaysAllow'];

/** Ignoring one of these would run the server with other credentials, or less confined, than its author meant. */
export const REFUSED_KEYS = {
  auth: 'To sign in with OAuth, write "oauth" with a "redirectUrl".',
  headersHelper: 'Perdure runs no command to get headers. Put them in "headers".',
  sandboxEnabled: 'Perdure does not confine a server. Have "command" start it in a container, or remove this key.',
};

/** Claude Code ignores a shorter timeout, and other clients read it as seconds. */
const SHORTEST_TIMEOUT_MS = 1000;

/**
 * One server as an editor's file describes it, as checked options of ours. Undefined if it is switched off. With `folder`,
 * a command runs there, and relative paths start there.
 */
export function optionsOf(subject: string, block: object, folder?: string): McpServerForUsers | undefined {
  const { disabled = false, timeout, envFile, sandbox: _, ...rest }: Record<string, unknown> = { ...block };
  if (typeof disabled !== 'boolean') throw misconfigured(subject, '"disabled" must be true or false.');
  if (disabled) return undefined;
  for (const [key, advice] of Object.entries(REFUSED_KEYS))
    if (rest[key]) throw misconfigured(subject, `"${key}" is not supported. ${advice}`);
  const isUsed = ([key, value]: [string, unknown]): boolean =>
    !IGNORED_KEYS.includes(key) && !Object.hasOwn(REFUSED_KEYS, key) && !saysNothing(key, value);
  const options: McpServerForUsers = {
    ...timeouts(subject, timeout),
    ...Object.fromEntries(Object.entries(rest).filter(isUsed)),
  };
  checkType(subject, options);
  checkMcpOptions(subject, options);
  if (options.url && envFile) throw misconfigured(subject, '"envFile" does not go with "url".');
  if (options.url) return options;
  const given = Object.entries(options.env ?? {}).filter(([, value]) => value !== null);
  const env = { ...readEnvFile(subject, envFile, folder), ...Object.fromEntries(given.map(asText)) };
  return { ...options, env, cwd: folder ? resolve(folder, options.cwd ?? '.') : options.cwd };
}

/** Editors write an empty `env` or `args` beside a `url` too. */
function saysNothing(key: string, value: unknown): boolean {
  if (key === 'tools') return Array.isArray(value) && value.includes('*');
  if (!['args', 'env', 'headers'].includes(key)) return false;
  return value === null || ((isRecord(value) || Array.isArray(value)) && Object.keys(value).length === 0);
}

/** VS Code allows a number. An unset variable of a program's own stays unset. */
function asText([name, value]: [string, string]): [string, string] {
  return [name, value === undefined ? value : String(value)];
}

function checkType(subject: string, { type, command, url }: McpServerForUsers): void {
  if (type === undefined) return;
  checkChoice(subject, 'type', type, TYPES);
  const [needed, value] = COMMAND_TYPES.includes(type) ? ['command', command] : ['url', url];
  if (!value) throw misconfigured(subject, `a server of type "${type}" needs a "${needed}".`);
}

function timeouts(subject: string, ms: unknown): McpServerForUsers {
  if (ms === undefined) return {};
  if (typeof ms !== 'number') throw misconfigured(subject, '"timeout" must be a number of milliseconds.');
  if (ms >= SHORTEST_TIMEOUT_MS) return { timeoutSeconds: ms / 1000, silenceSeconds: ms / 1000 };
  process.emitWarning(`${subject}: a "timeout" of ${ms} ms is ignored. For seconds, write "timeoutSeconds".`);
  return {};
}

function readEnvFile(subject: string, path: unknown, folder = '.'): Record<string, string> {
  if (path === undefined) return {};
  if (typeof path !== 'string') throw misconfigured(subject, '"envFile" must be a path.');
  const dotenv: typeof import('dotenv') = requireBundled('dotenv');
  return dotenv.parse(readSettingsFile(subject, resolve(folder, path)));
}
