import type { Tool as McpTool } from '@modelcontextprotocol/client';
import { PerdureError } from '../../kernel/errors.js';
import { checkChoice, checkKeys, checkPositive, misconfigured } from '../../kernel/options.js';
import type { Effect } from '../../kernel/step.js';
import { NetworkGuard } from '../../net/guard.js';
import { portOf } from '../../net/hosts.js';
import { type Tool, type ToolCall, type Toolkit, tool } from '../../tool/tool.js';
import { checkApprover, checkListed, governed } from '../kit.js';
import { mcpResult } from '../mcp/result.js';
import type { BrowserToolsOptions } from './options.js';
import type { BrowserPool, View } from './pool.js';

/**
 * All that is ever offered, with its effect and its parameters. The server's other tools run code or read files, and
 * the other parameters write files. Whatever a page can answer with a request of its own is unsafe.
 */
const OFFERED: Record<string, [Effect, ...parameters: string[]]> = {
  browser_navigate: ['idempotent', 'url'],
  browser_snapshot: ['read', 'target', 'depth'],
  browser_wait_for: ['read', 'time', 'text', 'textGone'],
  browser_console_messages: ['read', 'level', 'all'],
  browser_navigate_back: ['unsafe'],
  browser_click: ['unsafe', 'element', 'target', 'doubleClick', 'button', 'modifiers'],
  browser_hover: ['unsafe', 'element', 'target'],
  browser_type: ['unsafe', 'element', 'target', 'text', 'submit', 'slowly'],
  browser_fill_form: ['unsafe', 'fields'],
  browser_select_option: ['unsafe', 'element', 'target', 'values'],
  browser_press_key: ['unsafe', 'key'],
  browser_handle_dialog: ['unsafe', 'accept', 'promptText'],
  browser_tabs: ['unsafe', 'action', 'index'],
};

const SUBJECT = 'The browser toolkit';
const SILENCE_SECONDS = 90;
const OPTIONS: readonly (keyof BrowserToolsOptions)[] = [
  'origins',
  'privateAddresses',
  'tools',
  'approval',
  'approver',
  'untrusted',
  'executablePath',
  'sandbox',
  'idleSeconds',
  'maxSessions',
];

/** Tools that drive a headless Chromium through Playwright's MCP server. Each session has a browser context of its own. */
export function browserTools(options: BrowserToolsOptions): Toolkit {
  checkKeys(SUBJECT, options, OPTIONS);
  const { origins, privateAddresses, tools, approval, idleSeconds, maxSessions } = options;
  if (!Array.isArray(origins) || origins.length === 0)
    throw misconfigured(SUBJECT, 'it needs "origins", a list such as ["https://example.com"].');
  if (typeof approval === 'string') checkChoice(SUBJECT, 'approval', approval, ['writes']);
  checkListed(SUBJECT, 'tools', tools ?? [], Object.keys(OFFERED));
  if (Array.isArray(approval)) checkListed(SUBJECT, 'approval', approval, [...(tools ?? Object.keys(OFFERED))]);
  checkApprover(SUBJECT, options);
  checkPositive(SUBJECT, { idleSeconds, maxSessions });
  const guard = new NetworkGuard(SUBJECT, { hosts: origins.map(hostOf), privateAddresses });
  let loading: Promise<{ pool: BrowserPool; tools: Tool[] }> | undefined;
  return {
    kind: 'toolkit',
    checkInstalled: async () => (await import('./launch.js')).playwrightMcpPath(),
    async tools() {
      loading ??= load(options, guard).catch((error: unknown) => {
        loading = undefined;
        throw error;
      });
      return (await loading).tools;
    },
    close: () =>
      loading?.then(
        ({ pool }) => pool.close(),
        () => {},
      ),
  };
}

function hostOf(origin: string): string {
  if (origin === '*') return origin;
  const [, scheme, host, port] = /^(https?):\/\/(\[[^\]]+\]|[^/:]+)(?::(\d+))?\/?$/.exec(origin) ?? [];
  if (!host) throw misconfigured(SUBJECT, `"${origin}" is not an origin. Write it like https://example.com.`);
  return `${host}:${port ?? (scheme === 'https' ? 443 : 80)}`;
}

async function load(options: BrowserToolsOptions, guard: NetworkGuard): Promise<{ pool: BrowserPool; tools: Tool[] }> {
  const { BrowserPool } = await import('./pool.js');
  const link = await (await import('./launch.js')).openPlaywright();
  const all = await link.list().finally(() => link.close());
  const pool = new BrowserPool(guard, options);
  const snapshot = all.find(({ name }) => name === 'browser_snapshot');
  const tools = all.flatMap((listed) => {
    const { name, description, inputSchema } = listed;
    const [effect, ...parameters] = OFFERED[name] ?? [];
    if (!effect || !(options.tools?.includes(name) ?? true)) return [];
    const properties = Object.entries(inputSchema.properties ?? {}).filter(([key]) => parameters.includes(key));
    return tool({
      name,
      description,
      input: { ...inputSchema, properties: Object.fromEntries(properties), additionalProperties: false },
      effect,
      untrusted: true,
      execute(args, call) {
        const navigates = name === 'browser_navigate';
        if (navigates) checkAddress(guard, String(args.url));
        // The internal id is unique across tenants, and is not given again after a session is deleted.
        return pool.use(call.turn.session.uid, navigates, async (view) => {
          const outcome = await drive(view, listed, args, call);
          if (effect === 'read' || !snapshot) return outcome;
          // The action has happened, so a page that cannot be read just now must not make it look failed.
          const page = await drive(view, snapshot, {}, call).catch(() => undefined);
          return page === undefined ? outcome : `${withoutPage(outcome)}${page}`;
        });
      },
    });
  });
  return { pool, tools: governed(SUBJECT, options, tools) };
}

/** The proxy would refuse the host too, but could not say why; and it never sees `file:` or `javascript:`. */
function checkAddress(guard: NetworkGuard, address: string): void {
  if (!/^https?:\/\//i.test(address) || !URL.canParse(address))
    throw new PerdureError('forbidden', 'Only a whole http:// or https:// address can be opened.');
  const url = new URL(address);
  guard.check(url.hostname, portOf(url));
}

async function drive(view: View, listed: McpTool, args: Record<string, unknown>, call: ToolCall): Promise<string> {
  const result = await view.link.call(listed, args, call, SILENCE_SECONDS);
  if (!result || (result.isError && !view.isAlive()))
    throw new PerdureError('outcome_unknown', 'The browser ended in the middle of the call.');
  return String(mcpResult(result));
}

/** The snapshot that follows describes the page again. */
function withoutPage(outcome: string): string {
  const rest = outcome.replace(/^### Page\n(?:- .*\n?)*/m, '').trim();
  return rest && `${rest}\n`;
}
