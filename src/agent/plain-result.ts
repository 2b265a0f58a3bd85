// An adapter logs a tool's result inside an envelope, with what its framework needs for a replay: a state's changes, a
// call's id. A call that reuses the result under a `once` key may belong to any harness, and must get none of that.
import { isRecord, type Json } from '../kernel/json.js';

/** What the model of the first call was shown. */
export function plainResult(stored: Json | undefined): Json | undefined {
  if (!isRecord(stored) || Object.keys(stored).filter((name) => name !== 'result').length !== 1) return stored;
  const { $actions, $adk, $message, $command, $value, $langchain, result } = stored as Record<string, Json | undefined>;
  if ($actions ?? $adk) return result;
  if ($message ?? $command) return toolMessageIn($message ?? $command);
  if ($langchain === undefined) return $value ?? stored;
  const { $: tag, v: [, name] = [] } = Object(isExtension($langchain) ? $langchain : {});
  return tag && ['ToolMessage', 'Command'].includes(name) ? toolMessageIn($langchain) : untagged($langchain);
}

function isExtension(value: Json): boolean {
  return isRecord(value) && value.$ === 'ext';
}

/** The content of the last tool message at any depth, as LangChain serialises one in either language. */
function toolMessageIn(value: Json | undefined): Json | undefined {
  if (typeof value !== 'object' || value === null) return undefined;
  if (isRecord(value) && 'tool_call_id' in value) return untagged(value.content as Json);
  return Object.values(value)
    .map(toolMessageIn)
    .findLast((content) => content !== undefined);
}

/** Undoes the tags of python/perdure/adapters/_values.py, as far as JSON can say the same. */
function untagged(value: Json): Json {
  if (Array.isArray(value)) return value.map(untagged);
  if (typeof value !== 'object' || value === null) return value;
  const { $: tag, v: inner } = Object(value);
  if (tag === 'float') return Number(inner);
  if (tag === 'map') return Object.fromEntries(inner.map(untagged));
  // An object is its module, its class and then its fields.
  if (tag === 'ext') return untagged(inner?.[2] ?? inner);
  if (tag !== undefined) return untagged(inner ?? null);
  return Object.fromEntries(Object.entries(value).map(([name, field]) => [name, untagged(field)]));
}
