import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';
import { isRecord, sameJson } from '../../kernel/json.js';

/** What the model is given for a result. One that the server marks as an error is thrown. */
export function mcpResult({ content = [], structuredContent: data, isError }: CallToolResult): unknown {
  const text = content.map(textOf).join('\n');
  if (text === '' && !isError) return data ?? '';
  const lines = addsTo(content, data) ? [text, jsonOf(data, content)] : [text];
  const whole = lines.filter(Boolean).join('\n');
  if (isError) throw new Error(whole || 'The tool failed, and gave no reason.');
  return whole;
}

function textOf(block: ContentBlock): string {
  switch (block.type) {
    case 'text':
      return block.text;
    case 'resource_link':
      return `[${block.name}](${block.uri})${block.description ? `: ${block.description}` : ''}`;
    case 'resource':
      return 'text' in block.resource ? block.resource.text : leftOut(block.resource.uri, block.resource.blob);
    default:
      return leftOut(block.mimeType, block.data);
  }
}

/** A tool's result reaches the model as text, where base64 would cost much and say nothing. */
function leftOut(what: string, base64: string): string {
  return `[${what}, ${Buffer.byteLength(base64, 'base64')} bytes, not shown]`;
}

/** Whether the structured content says anything that the blocks do not. */
function addsTo(content: readonly ContentBlock[], data: unknown): boolean {
  if (data === undefined || data === null || sameJson(data, {})) return false;
  const texts = content.flatMap((block) => (block.type === 'text' ? block.text : []));
  const values = texts.map(parsed);
  if (values.some((value) => sameJson(value, data))) return false;
  // Servers wrap what is no object in a single field, as in { result: … }, and give a list as one block for each item.
  const fields = isRecord(data) ? Object.values(data) : [data];
  return fields.length > 1 || ![...texts, ...values, texts, values, content].some((said) => sameJson(said, fields[0]));
}

function parsed(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return text;
  }
}

/** Without the bytes of the images and files that the blocks hold too. */
function jsonOf(data: unknown, content: readonly ContentBlock[]): string {
  const bytes = new Set(content.map(base64Of).filter(Boolean));
  return JSON.stringify(data, (_key, value) => (bytes.has(value) ? '[not shown]' : value));
}

function base64Of(block: ContentBlock): string | undefined {
  if (block.type === 'resource') return 'blob' in block.resource ? block.resource.blob : undefined;
  return 'data' in block ? block.data : undefined;
}
