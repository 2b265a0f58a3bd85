import { isPerdureError, messageOf } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { Tool, Toolkit } from '../tool.js';
import { adapt } from './adapt.js';
import { contextFor } from './call.js';
import { readSchema } from './schema.js';
import { type AiSdkTool, OWN_OPTIONS } from './types.js';

/** The SDK's tools load as a toolkit does, since a schema may be a promise and a description may depend on the context. */
interface AiSdkToolkit extends Toolkit {
  /** The tools without their schemas, for the checks that are made where an agent is defined. */
  readonly drafts: readonly Tool[];
}

const IN_PROVIDER_TOOLS = 'Put it in "providerTools".';

/** Whether it is meant as a record of the SDK's tools. A promise or a map is not, though it has no entries either. */
export function isToolRecord(value: unknown): value is Record<string, unknown> {
  if (!isRecord(value) || Object.getPrototypeOf(Object.getPrototypeOf(value) ?? Object.prototype)) return false;
  if (isAiSdkTool(value) || isProviderTool(value)) return false;
  return Object.values(value).every(isRecord) || Object.values(value).some(isAiSdkTool);
}

/** What to do about a value that was given as a tool, and is none. */
export function fixFor(value: unknown): string {
  if (isProviderTool(value)) return IN_PROVIDER_TOOLS;
  if (isAiSdkTool(value) && !('name' in value))
    return 'An AI SDK tool has no name, so give it one in a record, as in tools: { weather } or tools: [other, { weather }].';
  return value instanceof Promise ? 'It is a promise, so await it.' : 'Make one with tool({ … }).';
}

export function aiSdkToolkit(subject: string, record: Record<string, unknown>): AiSdkToolkit {
  const entries = Object.entries(record).map(([name, given]) => {
    const source = checked(subject, name, given);
    return { name, source, draft: adapt(name, source, {}), load: loaderOf(name, source) };
  });
  return {
    kind: 'toolkit',
    drafts: entries.map(({ draft }) => draft),
    checkInstalled: () => Promise.all(entries.map(({ load }) => load())),
    tools: ({ context }) =>
      Promise.all(
        entries.map(async ({ name, source, load }) => {
          const loaded = await load();
          if (typeof source.description !== 'function') return loaded;
          return { ...loaded, description: source.description({ context: await contextFor(name, source, context) }) };
        }),
      ),
  };
}

export function draftsOf({ drafts = [] }: Toolkit & Partial<AiSdkToolkit>): readonly Tool[] {
  return drafts;
}

/** Keeps the tool once it has loaded. After a failure, the next turn tries again. */
function loaderOf(name: string, source: AiSdkTool): () => Promise<Tool> {
  let loaded: Tool | undefined;
  return async () => {
    try {
      loaded ??= adapt(name, source, await readSchema(source.inputSchema));
      return loaded;
    } catch (error) {
      if (isPerdureError(error)) throw error;
      throw misconfigured(
        `Tool "${name}"`,
        `its "inputSchema" cannot be used: ${messageOf(error).replace(/\.$/, '')}.`,
      );
    }
  };
}

function checked(subject: string, name: string, given: unknown): AiSdkTool {
  const refuse = (fix: string): Error => misconfigured(subject, `"${name}" in "tools" is not an AI SDK tool. ${fix}`);
  if (isProviderTool(given))
    throw misconfigured(subject, `"${name}" in "tools" is a provider's own tool. ${IN_PROVIDER_TOOLS}`);
  if (isRecord(given) && typeof given.kind === 'string' && !isAiSdkTool(given))
    throw refuse(`Perdure's own go in a list, as in tools: [${name}, { weather }].`);
  if (!isAiSdkTool(given)) throw refuse('It needs an "inputSchema", such as z.object({ … }).');
  const schema = given.inputSchema;
  if (typeof schema !== 'function' && !('~standard' in schema) && !('jsonSchema' in schema))
    throw refuse('Its "inputSchema" must be a schema, such as z.object({ … }) or jsonSchema({ … }).');
  // The SDK adds options from release to release, so only what looks like a slip for one of Perdure's is refused.
  for (const key of Object.keys(given)) {
    const hint = OWN_OPTIONS.some((own) => own === key) ? '' : didYouMean(key, OWN_OPTIONS);
    if (hint) throw misconfigured(`Tool "${name}"`, `unknown option "${key}".${hint}`);
  }
  return given;
}

function isAiSdkTool(value: unknown): value is AiSdkTool {
  return isRecord(value) && (isRecord(value.inputSchema) || typeof value.inputSchema === 'function');
}

function isProviderTool(value: unknown): boolean {
  return isRecord(value) && value.type === 'provider';
}
