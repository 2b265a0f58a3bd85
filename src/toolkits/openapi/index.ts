import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { isPerdureError, messageOf, passing } from '../../kernel/errors.js';
import { misconfigured } from '../../kernel/options.js';
import type { Credentials } from '../../net/credentials.js';
import type { ForUser } from '../../net/on-behalf.js';
import { isOutage } from '../../net/outage.js';
import { foreignSchema } from '../../tool/schema.js';
import { EFFECTS, type Tool, type Toolkit, type ToolkitContext, tool } from '../../tool/tool.js';
import { channelTo, effectOfMethod, exchange, httpUrl, REQUEST_OPTIONS } from '../exchange.js';
import { asksApproval, checkListed, governed, KIT_OPTIONS, MEGABYTE, parseOptions } from '../kit.js';
import type { OpenApiToolsOptions, OperationOverride } from '../options.js';
import { overridden, withCheckedTemplates } from '../overrides/index.js';
import { isCounted, OVERRIDE_SHAPE } from '../overrides/options.js';
import { replyText } from '../reply.js';
import { fixedSecrets, givenCredentials, withCredentials } from '../user-credentials.js';
import { checkDocument, type Node, parseDocument, serverOf } from './document.js';
import { type OnFlaw, type Operation, operationsOf, uniqueName } from './operations.js';
import { requestFor } from './request.js';
import { signatureOf } from './signature.js';
import { type Lister, type Supplied, toolsBySupplied } from './supplied.js';

const SUBJECT = 'openApiTools';
const OVERRIDE = z
  .strictObject({ name: z.string(), description: z.string(), effect: z.enum(EFFECTS), ...OVERRIDE_SHAPE })
  .partial();
const OPTIONS = {
  ...KIT_OPTIONS,
  ...REQUEST_OPTIONS,
  spec: z.union([z.string().min(1), z.record(z.string(), z.unknown())], 'expected a path, a URL or a document'),
  baseUrl: httpUrl.optional(),
  credentials: givenCredentials.default({}),
  operations: z.array(z.string()).optional(),
  overrides: z.record(z.string(), OVERRIDE).default({}),
  idempotencyHeader: z.union([z.string().regex(/^[\w-]+$/), z.literal(false)]).default('Idempotency-Key'),
};
const DOCUMENT_BYTES = 32 * MEGABYTE;
const MOST_FLAWS_TOLD = 10;

type Options = z.output<z.ZodObject<typeof OPTIONS>>;
type Settings = Options & { supplied: Supplied };
/** `overriddenAs` is its key in `overrides`. */
type Offered = Operation & OperationOverride & { name: string; overriddenAs?: string };

interface OpenApiToolsForUsers extends Omit<OpenApiToolsOptions, 'credentials'> {
  /** A function gives each user's own. */
  credentials?: Credentials | ForUser<Credentials>;
}

/** A tool for each operation of an OpenAPI document. A file is read at once, and a URL when a turn first needs it. */
export function openApiTools(given: OpenApiToolsForUsers): Toolkit;
// As released, and last, so that `Parameters<typeof openApiTools>` stays as it was.
export function openApiTools(given: OpenApiToolsOptions): Toolkit;
export function openApiTools(given: OpenApiToolsForUsers): Toolkit {
  const options = parseOptions(SUBJECT, given, OPTIONS);
  const { spec } = options;
  const secrets = fixedSecrets(options.credentials);
  const toolkitOf = (tools: Toolkit['tools'], known?: Tool[]): Toolkit =>
    withCheckedTemplates({ kind: 'toolkit', secrets, tools }, [[SUBJECT, options.overrides]], known);
  if (typeof spec !== 'string' || !/^https?:\/\//i.test(spec)) {
    const load = (): unknown => (typeof spec === 'string' ? parseDocument(readFileSync(spec)) : spec);
    const shown = typeof spec === 'string' ? spec : '"spec"';
    const { list, usual } = listerOf(shown, load, options);
    return toolkitOf(list, usual);
  }

  const source = parseOptions(SUBJECT, { spec }, { spec: httpUrl }).spec;
  let loading: Promise<Toolkit['tools']> | undefined;
  async function tools(context: ToolkitContext): Promise<readonly Tool[]> {
    loading ??= download(source, options).catch((error: unknown) => {
      loading = undefined;
      throw error;
    });
    return (await loading)(context);
  }
  return toolkitOf(tools);
}

async function download(url: URL, options: Options): Promise<Toolkit['tools']> {
  const shown = url.origin + url.pathname;
  // All users share the document, so it is never fetched with the credentials of one.
  const shared = typeof options.credentials === 'function' ? undefined : options.credentials;
  const credentials = url.origin === (options.baseUrl ?? url).origin ? shared : undefined;
  const channel = channelTo(SUBJECT, url, { ...options, maxBytes: DOCUMENT_BYTES });
  const { body, cut } = await exchange(channel, { method: 'GET', effect: 'read', url, credentials }).catch((error) => {
    const failure = misconfigured(SUBJECT, `${shown} cannot be fetched. ${messageOf(error)}`);
    throw isOutage(error) ? passing(failure) : failure;
  });
  if (cut) throw misconfigured(SUBJECT, `${shown} is over 32 MB.`);
  return listerOf(shown, () => parseDocument(body), options, url).list;
}

function listerOf(shown: string, load: () => unknown, options: Options, source?: URL): Lister {
  const parsed = explained(shown, load);
  return toolsBySupplied(SUBJECT, options.credentials, (supplied) =>
    explained(shown, () => toolsOf(shown, parsed, { ...options, supplied }, source)),
  );
}

function explained<Value>(what: string, work: () => Value): Value {
  try {
    return work();
  } catch (error) {
    throw isPerdureError(error) ? error : misconfigured(SUBJECT, `${what} cannot be used: ${messageOf(error)}.`);
  }
}

function toolsOf(shown: string, parsed: unknown, options: Settings, source?: URL): Tool[] {
  const document = checkDocument(parsed);
  const flaws = new Set<string>();
  const all = operationsOf(document, (flaw) => flaws.add(flaw));
  if (all.length === 0) throw new Error([...flaws][0] ?? 'it has no operations under "paths"');
  const named = namedOf(all, options);
  const offered = named.filter((each) => options.operations?.some((name) => namesOf(each).includes(name)) ?? true);
  const baseFor = ({ server }: Operation): URL => options.baseUrl ?? baseOf(document, server, source);
  // A fault in the document's own server is no single operation's.
  const usual = offered.find(({ server }) => server === undefined);
  if (usual) baseFor(usual);

  const leftOut: string[] = [];
  const tools = offered.flatMap((operation) => {
    const { route, name } = operation;
    const onFlaw = (flaw: string): void => void flaws.add(`In ${route}, ${flaw}`);
    const build = (): Tool => toolOf(document, baseFor(operation), operation, options, onFlaw);
    // One that was asked for by name must not go missing.
    if (options.operations) return explained(route, build);
    try {
      return build();
    } catch (error) {
      flaws.add(`${route} is left out: ${messageOf(error)}`);
      leftOut.push(name);
      return [];
    }
  });
  if (tools.length === 0 && leftOut.length > 0) throw new Error(summaryOf(flaws));
  if (flaws.size > 0) process.emitWarning(`${SUBJECT}: parts of ${shown} cannot be used. ${summaryOf(flaws)}.`);
  const { approval } = options;
  const ofTools = Array.isArray(approval) ? approval.filter((name) => !leftOut.includes(name)) : approval;
  const reader = (name: string, option: string): Tool | undefined => {
    checkListed(SUBJECT, option, [name], named.flatMap(namesOf));
    const found = named.find((operation) => namesOf(operation).includes(name));
    return found && explained(found.route, () => toolOf(document, baseFor(found), found, options, () => {}));
  };
  return governed(SUBJECT, { ...options, approval: ofTools }, tools).map((tool) => {
    const override = offered.find(({ name }) => name === tool.name);
    if (override?.overriddenAs === undefined) return tool;
    const asks = asksApproval(approval, tool);
    const writes = effectOfMethod(override.method) !== 'read';
    return overridden(tool, {
      writes,
      subject: SUBJECT,
      name: override.overriddenAs,
      override,
      approval,
      asks,
      reader,
    });
  });
}

function namesOf({ id, route }: Operation): string[] {
  return id ? [id, route] : [route];
}

/** Each operation with its tool's name and its overrides. */
function namedOf(all: Operation[], options: Options): Offered[] {
  const overrides = new Map(Object.entries(options.overrides));
  checkListed(SUBJECT, 'operations', options.operations ?? [], all.flatMap(namesOf));
  checkListed(SUBJECT, 'overrides', [...overrides.keys()], all.flatMap(namesOf));

  // All are named, so that a tool's name does not depend on which others are offered.
  const taken = new Set<string>();
  return all.map((operation) => {
    const keys = namesOf(operation).filter((key) => overrides.has(key));
    const overriddenAs = keys.at(-1);
    const override = overrides.get(overriddenAs ?? '') ?? {};
    // Only the last entry counts, and a rule must not be dropped in silence.
    if (keys.length > 1 && Object.keys(overrides.get(keys[0] ?? '') ?? {}).some((key) => key in OVERRIDE_SHAPE))
      throw misconfigured(
        SUBJECT,
        `"overrides" has both "${keys.join('" and "')}", which are one operation. Join them.`,
      );
    // Of an id in another script, a name would keep nothing.
    const wish =
      operation.id && /[a-z]/i.test(operation.id.normalize('NFKD')) ? operation.id : operation.route.toLowerCase();
    const name = uniqueName(override.name ?? (options.name ? `${options.name}_${wish}` : wish), taken);
    taken.add(name);
    return { ...operation, ...override, name, overriddenAs };
  });
}

function summaryOf(flaws: Set<string>): string {
  const told = [...flaws].slice(0, MOST_FLAWS_TOLD);
  return [...told, ...(flaws.size > told.length ? [`There are ${flaws.size - told.length} more`] : [])].join('. ');
}

/**
 * A document that was fetched could name any server, and would have the credentials sent there. A file has no address,
 * so there an operation's relative server is read against the document's.
 */
function baseOf(document: Node, own: string | undefined, source: URL | undefined): URL {
  const usual = serverOf(document) ?? '/';
  const server = own ?? usual;
  const against = source?.href ?? (URL.canParse(usual) ? usual : undefined);
  const base = httpUrl.safeParse(URL.canParse(server, against) ? new URL(server, against).href : '').data;
  if (!base) throw new Error('it gives no whole URL in "servers". Set "baseUrl"');
  if (source && base.origin !== source.origin)
    throw new Error(`it names a server on another origin, ${base.origin}. If that is right, set it as "baseUrl"`);
  return base;
}

function toolOf(document: Node, base: URL, operation: Offered, options: Settings, onFlaw: OnFlaw): Tool {
  const { name, description, method, effect = effectOfMethod(method) } = operation;
  const { supplied, idempotencyHeader } = options;
  const keyHeader = effect !== 'read' && idempotencyHeader ? idempotencyHeader.toLowerCase() : undefined;
  const ownHeaders = [keyHeader, ...supplied.headers];
  const isSupplied = (place: string, parameter: string): boolean => {
    if (place === 'query') return supplied.query.includes(parameter);
    return place !== 'path' && ownHeaders.includes(place === 'cookie' ? place : parameter.toLowerCase());
  };
  const signature = signatureOf(document, operation, isSupplied, onFlaw);
  const channel = channelTo(SUBJECT, base, options);
  const counted = isCounted(operation, effect !== 'read' || effectOfMethod(method) !== 'read');
  return tool<Node>({
    name,
    description,
    input: foreignSchema(signature.input),
    effect,
    untrusted: true,
    async execute(args, call) {
      const { signal, idempotencyKey } = call;
      const request = await requestFor(base, operation, signature, args);
      const headers = { ...request.headers, ...(keyHeader && { [keyHeader]: idempotencyKey }) };
      return withCredentials(SUBJECT, options.credentials, call, async (credentials) =>
        replyText(await exchange(channel, { ...request, headers, effect, counted, credentials, signal })),
      );
    },
  });
}
