import { isRecord } from '../../kernel/json.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../../kernel/options.js';
import type { Effect } from '../../kernel/step.js';
import type { ForUser } from '../../net/on-behalf.js';
import { type Approver, EFFECTS } from '../../tool/tool.js';
import { checkApprover, KIT_OPTIONS, parseOptions } from '../kit.js';
import type { ToolOverride } from '../overrides/options.js';
import { checkOAuthOptions, type McpOAuthOptions } from './oauth/options.js';

/** One MCP server: a `command` to start, or a `url` to call. Tools are named here as the server names them. */
export interface McpServerOptions {
  /** As in `.mcp.json`: `stdio`, `http` or `sse`. With a type, variables such as `${TOKEN}` are filled in. */
  type?: string;
  /** Is looked for in `node_modules/.bin`, then on the `PATH`. No shell runs it. */
  command?: string;
  args?: readonly string[];
  /** Of this process's own variables, the server gets only `HOME`, `LOGNAME`, `PATH`, `SHELL`, `TERM` and `USER`. */
  env?: Readonly<Record<string, string>>;
  /** A `.env` file with more variables for the command. Those in `env` win. */
  envFile?: string;
  cwd?: string;
  /** An HTTP endpoint, of the streamable transport or the older SSE one. */
  url?: string;
  headers?: Readonly<Record<string, string>>;
  /** Has each user sign in. It needs `PERDURE_ENCRYPTION_KEY`. */
  oauth?: McpOAuthOptions;
  /** The most connections that a process keeps for users who have their own. Default 200. */
  maxConnections?: number;
  /** How long a user's own connection is kept without being used. Default 300. */
  idleSeconds?: number;
  /** The tools to offer. Default all. */
  tools?: readonly string[];
  /** Goes before each name that the model sees. */
  prefix?: string;
  /** Believes what the server says about its tools' effects. Otherwise each is `unsafe`. */
  trusted?: boolean;
  /** By tool. These count whether or not the server is trusted. */
  effects?: Readonly<Record<string, Effect>>;
  /** Which calls a person must approve: all, those that are not `read`, or those of the tools listed. Default none. */
  approval?: boolean | 'writes' | readonly string[];
  /** With `user`, the session's user may give those approvals, without edits. By default only operators may. */
  approver?: Approver;
  /** `once`, `spends`, `recheck` and `approvals`, by tool. */
  overrides?: Readonly<Record<string, ToolOverride>>;
  /** Whether the server may put questions to a person, for whom the call then waits. Default true. */
  elicitation?: boolean;
  /** Whether results hold text that outsiders wrote. Default true, for a trusted server too. */
  untrusted?: boolean;
  /** Whether the model is given the server's own instructions, after the agent's. Default true. */
  instructions?: boolean;
  /** Leaves the server out. */
  disabled?: boolean;
  /** How long a call may go without a result or progress. Default 60. */
  silenceSeconds?: number;
  /** How long a call may take, whatever its progress. None by default. */
  timeoutSeconds?: number;
}

export interface McpServerForUsers extends Omit<McpServerOptions, 'headers'> {
  /** A function gives each user's own. */
  headers?: Readonly<Record<string, string>> | ForUser<Readonly<Record<string, string>>>;
}

/** Whether each user has credentials, and so a connection and a list of tools, of their own. */
export function isPersonal({ headers, oauth }: McpServerForUsers): boolean {
  return typeof headers === 'function' || oauth !== undefined;
}

const OF_COMMAND = ['command', 'args', 'env', 'cwd'] as const;
const OF_URL = ['url', 'headers', 'oauth', 'maxConnections', 'idleSeconds'] as const;
const SHARED = [
  'type',
  'instructions',
  'tools',
  'prefix',
  'trusted',
  'effects',
  'approval',
  'approver',
  'overrides',
  'elicitation',
  'untrusted',
  'silenceSeconds',
  'timeoutSeconds',
];

export function checkMcpOptions(subject: string, options: McpServerForUsers): void {
  checkKeys(subject, options, [...OF_COMMAND, ...OF_URL, ...SHARED]);
  const { command, url, args, tools, approval, effects = {}, silenceSeconds, timeoutSeconds } = options;
  if (!command === !url) throw misconfigured(subject, 'give it either a "command" or a "url".');
  const stray = (url ? OF_COMMAND : OF_URL).find((key) => options[key] !== undefined);
  if (stray) throw misconfigured(subject, `"${stray}" does not go with "${url ? 'url' : 'command'}".`);
  for (const option of ['command', 'cwd'] as const) {
    if (typeof (options[option] ?? '') !== 'string') throw misconfigured(subject, `"${option}" must be a string.`);
  }
  const { env, oauth, maxConnections, idleSeconds } = options;
  const headers = typeof options.headers === 'function' ? {} : options.headers;
  for (const [option, values] of Object.entries({ env, headers })) {
    if (!isRecord(values ?? {})) throw misconfigured(subject, `"${option}" must give a value for each name.`);
  }
  if (url) checkEndpoint(subject, url);
  checkHeaders(subject, headers);
  if (oauth !== undefined) checkOAuthOptions(subject, oauth);
  if (oauth && Object.keys(headers ?? {}).some((name) => name.toLowerCase() === 'authorization'))
    throw misconfigured(subject, 'give it either "oauth" or an Authorization header.');
  checkApprover(subject, options);
  parseOptions(subject, { overrides: options.overrides }, { overrides: KIT_OPTIONS.overrides });
  for (const [option, list] of Object.entries({ args, tools })) {
    if (list !== undefined && !(Array.isArray(list) && list.every((entry) => typeof entry === 'string')))
      throw misconfigured(subject, `"${option}" must be a list of strings.`);
  }
  for (const option of ['trusted', 'untrusted', 'instructions', 'elicitation'] as const) {
    if (typeof (options[option] ?? true) !== 'boolean')
      throw misconfigured(subject, `"${option}" must be true or false.`);
  }
  if (typeof approval === 'string') checkChoice(subject, 'approval', approval, ['writes']);
  if (!isRecord(effects)) throw misconfigured(subject, '"effects" must give an effect for each tool that it names.');
  for (const [name, effect] of Object.entries(effects)) checkChoice(subject, `effects.${name}`, effect, EFFECTS);
  checkPositive(subject, { silenceSeconds, timeoutSeconds, maxConnections, idleSeconds });
}

function checkEndpoint(subject: string, url: string): void {
  if (!/^https?:\/\//i.test(url) || !URL.canParse(url))
    throw misconfigured(subject, '"url" must be an http:// or https:// address.');
  if (new URL(url).username || new URL(url).password)
    throw misconfigured(subject, '"url" may not hold a user or a password. Put credentials in "headers".');
}

/** The messages leave out the values, which may be credentials. */
export function checkHeaders(subject: string, headers: McpServerOptions['headers']): void {
  for (const [name, value] of Object.entries(headers ?? {})) {
    if (!/^[\w-]+$/.test(name) || typeof value !== 'string' || /[^\t -~]/.test(value.trim()))
      throw misconfigured(subject, `the header "${name}" must be one line of ASCII text.`);
    // It would be kept out of the log as a secret, and so would that word in every message.
    if (value.endsWith(' undefined'))
      throw misconfigured(subject, `the header "${name}" ends in "undefined". Is a variable unset?`);
  }
}
