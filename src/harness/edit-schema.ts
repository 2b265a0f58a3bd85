import { isRecord } from '../kernel/json.js';
import { compileSchema, isStandard, type JsonSchema } from '../tool/schema.js';

const GEMINI_TYPE = /^(STRING|NUMBER|INTEGER|BOOLEAN|ARRAY|OBJECT|NULL)$/;
const BOUND = /^(min|max)(Items|Length|Properties)$/;

/**
 * A framework's schema of a tool as JSON Schema, which a person's edit is held to. Undefined if there is none to be had:
 * the framework still checks the arguments when the tool runs.
 */
export function editSchemaOf(read: (() => unknown) | undefined): JsonSchema | undefined {
  try {
    const given = read?.();
    const json: unknown = JSON.parse(
      JSON.stringify(isStandard(given) ? compileSchema('The tool', given).json : (given ?? null)),
      respell,
    );
    return isRecord(json) && json.type === 'object' ? json : undefined;
  } catch {
    return undefined;
  }
}

/** Gemini writes types in capitals, and bounds as text. */
function respell(keyword: string, value: unknown): unknown {
  if (typeof value !== 'string') return value;
  if (keyword === 'type' && GEMINI_TYPE.test(value)) return value.toLowerCase();
  return BOUND.test(keyword) ? Number(value) : value;
}

/** For ADK's own confirmations, whose edit may hold nothing but a `$payload`. */
export function withPayload(schema: JsonSchema | undefined): JsonSchema | undefined {
  if (!isRecord(schema?.properties)) return undefined;
  const { required: _required, ...rest } = schema;
  return { ...rest, properties: { ...schema.properties, $payload: {} } };
}
