import { isSpecType, type Transport } from '@modelcontextprotocol/client';
import { isRecord } from '../../kernel/json.js';

type Fields = Record<string, unknown>;

/**
 * The client refuses a whole list of tools for one odd field in one tool, and a whole result for one odd block, though
 * the call has run. This mends both before the client looks. Call it once the client has connected, which is when it
 * starts to listen.
 */
export function tolerateOddReplies(subject: string, transport: Transport): void {
  const { onmessage } = transport;
  let warned = false;
  const hasName = (listed: unknown): listed is Fields => {
    if (isRecord(listed) && typeof listed.name === 'string') return true;
    if (!warned) process.emitWarning(`${subject} has a tool that is left out, since it has no name.`);
    warned = true;
    return false;
  };
  transport.onmessage = (message, extra) => {
    const result: Fields = 'result' in message ? message.result : {};
    if (Array.isArray(result.tools)) result.tools = result.tools.filter(hasName).map(usedFields);
    if (result.nextCursor === null) delete result.nextCursor;
    if ('content' in result || 'structuredContent' in result) mendResult(result);
    onmessage?.(message, extra);
  };
}

/** What Perdure never reads, such as icons and the output's schema, cannot be at fault if it is not there. */
function usedFields({ name, title, description, inputSchema, annotations }: Fields): Fields {
  const texts = Object.entries({ title, description }).filter(([, value]) => typeof value === 'string');
  const hints = Object.entries(isRecord(annotations) ? annotations : {}).filter(
    ([hint, value]) => hint.endsWith('Hint') && typeof value === 'boolean',
  );
  return {
    name,
    ...Object.fromEntries(texts),
    inputSchema: asObject(isRecord(inputSchema) ? inputSchema : {}),
    annotations: Object.fromEntries(hints),
  };
}

function asObject(given: Fields): Fields {
  const { type, allOf = [], properties, required, $schema } = given;
  const schema: Fields = { ...given, type: 'object' };
  // PHP writes an empty object as [], and Go an empty list as null.
  if (!isRecord(properties)) delete schema.properties;
  if (Array.isArray(required)) schema.required = required.filter((name) => typeof name === 'string');
  else delete schema.required;
  if (typeof $schema !== 'string') delete schema.$schema;
  // Another type is kept as a second demand, so that a tool which can never take an object is still found out.
  if (type && ![type].flat().includes('object')) schema.allOf = [allOf, { type }].flat();
  return schema;
}

function mendResult(result: Fields): void {
  const { content, structuredContent, isError, resultType } = result;
  result.content = [content ?? []].flat().map(readableBlock);
  if (isError === null) delete result.isError;
  if (structuredContent === undefined || structuredContent === null) delete result.structuredContent;
  // Only the stateless revision, whose results have a type, allows a value that is no object.
  else if (!resultType && !isRecord(structuredContent)) result.structuredContent = { result: structuredContent };
}

function readableBlock(block: unknown): unknown {
  if (isSpecType.ContentBlock(block)) return block;
  if (!isRecord(block)) return { type: 'text', text: String(block) };
  if (typeof block.text === 'string') return { type: 'text', text: block.text };
  const withoutNulls = JSON.parse(JSON.stringify(block, (_key, value) => value ?? undefined));
  if (isSpecType.ContentBlock(withoutNulls)) return withoutNulls;
  return { type: 'text', text: `[content of type "${block.type}" that could not be read, not shown]` };
}
