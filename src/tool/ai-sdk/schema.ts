import type { FlexibleSchema } from '@ai-sdk/provider-utils';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import { messageOf } from '../../kernel/errors.js';
import { foreignSchema, type JsonSchema, type SchemaLike } from '../schema.js';

/** Any of the SDK's kinds of schema, as `tool()` takes it. The model is shown just what the SDK would show it. */
export async function readSchema(given: object): Promise<{ input: SchemaLike; inputJsonSchema: JsonSchema }> {
  const schema = await asSchema(given);
  const inputJsonSchema: JsonSchema = { ...(await schema.jsonSchema) };
  // The SDK checks nothing against such a schema, so only what any validator would refuse is refused.
  if (!schema.validate) return { input: foreignSchema(inputJsonSchema), inputJsonSchema };
  const validate = async (value: unknown): Promise<StandardSchemaV1.Result<unknown>> => {
    const result = await schema.validate?.(value);
    return result?.success ? { value: result.value } : { issues: issuesOf(result?.error) };
  };
  return { input: { '~standard': { version: 1, vendor: 'perdure', validate } }, inputJsonSchema };
}

/** The runtime's context as a tool's `contextSchema` parses it. */
export async function parseContext(name: string, given: object, context: unknown): Promise<unknown> {
  const result = await (await asSchema(given)).validate?.(context);
  if (!result) return context;
  if (result.success) return result.value;
  // Only the fields are named. A validator's message may quote the context, which must not reach the log.
  const fields = issuesOf(result.error).flatMap(({ path = [] }) => {
    return path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.') || [];
  });
  const where = fields.length > 0 ? `, in ${fields.join(', ')}` : '';
  throw new Error(`The runtime's "context" does not fit the "contextSchema" of "${name}"${where}.`);
}

/** The package is loaded only now, since it would slow the import of Perdure. */
async function asSchema(given: object) {
  return (await import('@ai-sdk/provider-utils')).asSchema(given as FlexibleSchema<unknown>);
}

/** Zod's errors have `issues`, and the SDK gives those of other libraries as the `cause`. */
function issuesOf(error: unknown): readonly StandardSchemaV1.Issue[] {
  const { issues, cause } = Object(error);
  const listed: StandardSchemaV1.Issue[] | undefined = [issues, cause].find(Array.isArray);
  return listed?.length && listed.every((issue) => issue?.message) ? listed : [{ message: messageOf(error) }];
}
