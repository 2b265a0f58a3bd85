import type { Tool as McpTool } from '@modelcontextprotocol/client';
import { messageOf } from '../../kernel/errors.js';
import { digest } from '../../kernel/ids.js';
import type { Effect } from '../../kernel/step.js';
import { redacted } from '../../net/redaction.js';
import type { Guidance, GuidedTool } from '../../tool/guidance.js';
import { foreignSchema } from '../../tool/schema.js';
import { type Tool, type Toolkit, type ToolkitContext, tool } from '../../tool/tool.js';
import { asksApproval, checkListed } from '../kit.js';
import { overridden, withCheckedTemplates } from '../overrides/index.js';
import { isCounted, overrideOf } from '../overrides/options.js';
import { type McpConfig, readConfig, subjectOf } from './config.js';
import type { Listing } from './listing.js';
import { isPersonal, type McpServerForUsers, type McpServerOptions } from './options.js';
import { credentialsOf } from './secrets.js';
import type { McpServer } from './server.js';

interface Server {
  name: string;
  subject: string;
  options: McpServerForUsers;
  loaded?: McpServer;
}

interface Found {
  server: Server;
  loaded: McpServer;
  listing: Listing | undefined;
}

interface Offer {
  server: Server;
  loaded: McpServer;
  listed: McpTool;
  guidance: Guidance | undefined;
  /** All that the server lists, by name, whether or not it is offered. */
  siblings: ReadonlyMap<string, McpTool>;
  /** `approval` or `overrides` names a tool that this user is not shown. It may have been renamed, so every write needs approval. */
  asksForWrites: boolean;
}

interface Built {
  listings: (Listing | undefined)[];
  offers: Offer[];
  tools: (Tool | undefined)[];
}

const NAME_CHARS = 64;

/**
 * The tools of MCP servers. Give them by name, or give the path or the contents of a file such as `.mcp.json`. A server is
 * started or called when a turn first needs its tools.
 */
export function mcpTools(
  servers:
    | Readonly<Record<string, McpServerForUsers>>
    | { readonly mcpServers: Readonly<Record<string, McpServerForUsers>> }
    | { readonly servers: Readonly<Record<string, McpServerForUsers>>; readonly inputs?: readonly unknown[] }
    | string,
): Toolkit;
// `Parameters<typeof mcpTools>` reads the last signature, so that one stays as narrow as programs know it.
/** The tools of MCP servers, given by name. */
export function mcpTools(servers: Readonly<Record<string, McpServerOptions>>): Toolkit;
export function mcpTools(servers: unknown): Toolkit {
  return mcpToolkit(readConfig(servers, process.env));
}

export function mcpToolkit({ servers, secrets: given }: McpConfig): Toolkit {
  const all = servers.map(([name, options]): Server => ({ name, subject: subjectOf(name), options }));
  const secrets = [...given, ...all.flatMap(({ options }) => credentialsOf(options))];
  /** By a listing that belongs to one user, if there is one, so that their tools go when their connection does. */
  const built = new WeakMap<object, Built>();
  const toolkit: Toolkit = {
    kind: 'toolkit',
    secrets,
    async tools(context) {
      const found = await Promise.all(all.map((server) => listingOf(server, context)));
      const key = found.find(({ server, listing }) => listing && isPersonal(server.options))?.listing ?? all;
      let known = built.get(key);
      if (!known || found.some(({ listing }, at) => listing !== known?.listings[at])) known = build(found, secrets);
      built.set(key, known);
      const { offers, tools } = known;
      // What was listed earlier stands for a server that is away, but a call made on that would use up its approval.
      const needed = offers.filter((_, at) => context?.approved?.includes(tools[at]?.name ?? ''));
      await Promise.all([...new Set(needed.map(({ loaded }) => loaded))].map((each) => each.confirm(context)));
      return tools.filter((each) => each !== undefined);
    },
    async close() {
      await Promise.all(all.map(({ loaded }) => loaded?.close()));
    },
  };
  return withCheckedTemplates(
    toolkit,
    all.map(({ subject, options }) => [subject, options.overrides]),
  );
}

async function listingOf(server: Server, context: ToolkitContext): Promise<Found> {
  const { McpServer } = await import('./server.js');
  server.loaded ??= new McpServer(server.name, server.options);
  return { server, loaded: server.loaded, listing: await server.loaded.listing(context) };
}

function build(found: readonly Found[], secrets: readonly string[]): Built {
  const offers = found.flatMap((each) => offersOf(each, secrets));
  const tools = offers.map((offer) => {
    const usable = usableTool(offer, uniqueName(offer, offers));
    return usable && withOverride(offer, usable);
  });
  return { listings: found.map(({ listing }) => listing), offers, tools };
}

function offersOf({ server, loaded, listing }: Found, secrets: readonly string[]): Offer[] {
  if (!listing) return [];
  const { subject, options } = server;
  const byName = new Map(listing.tools.map((listed) => [listed.name, listed]));
  const { tools, effects = {}, approval } = options;
  const overrides = Object.keys(options.overrides ?? {});
  // A misspelt name in `approval` would let the real tool run unasked. But a server may show each user other tools.
  for (const [option, names] of Object.entries({ tools, effects: Object.keys(effects), approval, overrides }))
    if (Array.isArray(names) && !isPersonal(options)) checkListed(subject, option, names, [...byName.keys()]);
  const asksForWrites = [...(Array.isArray(approval) ? approval : []), ...overrides].some((name) => !byName.has(name));
  const allowed = [...byName.values()].filter(({ name }) => tools?.includes(name) ?? true);
  const text = options.instructions === false ? undefined : listing.instructions?.trim();
  // The prompt goes to the provider as it is, and not by way of the log.
  const guidance = text ? { server: server.name, text: redacted(text, secrets) } : undefined;
  return allowed.map((listed) => ({ server, loaded, listed, guidance, siblings: byName, asksForWrites }));
}

function withOverride(offer: Offer, plain: Tool): Tool {
  const { server, listed, siblings } = offer;
  const { subject, options } = server;
  const { name } = listed;
  const override = overrideOf(options.overrides, name);
  if (!override) return plain;
  const reader = (wanted: string, option: string): Tool | undefined => {
    if (!isPersonal(options)) checkListed(subject, option, [wanted], [...siblings.keys()]);
    const sibling = siblings.get(wanted);
    return sibling && toolOf({ ...offer, listed: sibling }, plain.name);
  };
  const { approval } = options;
  const asks = asksApproval(approval, { name, effect: plain.effect });
  return overridden(plain, { subject, name, override, approval, asks, reader });
}

/** A tool whose schema cannot be used is left out, so that the server's others still work. */
function usableTool(offer: Offer, name: string): GuidedTool | undefined {
  try {
    return { ...toolOf(offer, name), guidance: offer.guidance };
  } catch (error) {
    process.emitWarning(`${offer.server.subject} has a tool that is left out. ${messageOf(error)}`);
    return undefined;
  }
}

function toolOf({ server: { options }, loaded: { caller }, listed, asksForWrites }: Offer, name: string): Tool {
  const effect = effectOf(listed, options);
  const counted = isCounted(overrideOf(options.overrides, listed.name), effect !== 'read');
  const plain = tool<Record<string, unknown>>({
    name,
    description: listed.description ?? listed.title,
    input: foreignSchema(listed.inputSchema),
    effect,
    untrusted: options.untrusted ?? true,
    // Even a read carries its arguments out, unless the server is known to keep to itself.
    outward: effect !== 'read' || !options.trusted || listed.annotations?.openWorldHint !== false,
    approval: asksApproval(options.approval, { name: listed.name, effect }) || (asksForWrites && effect !== 'read'),
    approver: options.approver,
    timeoutSeconds: options.timeoutSeconds,
    execute: (args, call) => caller.call({ listed, effect, counted, args }, call),
  });
  return { ...plain, waitOut: (state, turn, key, database) => caller.waitOut(state, turn, key, name, database) };
}

function effectOf({ name, annotations }: McpTool, { effects = {}, trusted }: McpServerForUsers): Effect {
  const declared = Object.hasOwn(effects, name) ? effects[name] : undefined;
  if (declared || !trusted) return declared ?? 'unsafe';
  if (annotations?.readOnlyHint) return 'read';
  return annotations?.idempotentHint ? 'idempotent' : 'unsafe';
}

/** The first of its spellings that no other tool shares. It does not depend on the order in which tools are listed. */
function uniqueName(offer: Offer, offers: readonly Offer[]): string {
  const [plain, qualified, hashed] = spellings(offer);
  const others = offers.filter((other) => other !== offer).flatMap(spellings);
  return [plain, qualified].find((name) => name.length <= NAME_CHARS && !others.includes(name)) ?? hashed;
}

function spellings({ server, listed }: Offer): [string, string, string] {
  // Gemini also wants a name to start with a letter or an underscore.
  const valid = (name: string): string => name.replace(/[^\w-]/g, '_').replace(/^(?![a-z_])/i, '_');
  const own = `${server.options.prefix ?? ''}${listed.name}`;
  const suffix = `_${digest(server.name, listed.name).slice(0, 8)}`;
  return [valid(own), valid(`${server.name}_${own}`), valid(own).slice(0, NAME_CHARS - suffix.length) + suffix];
}
