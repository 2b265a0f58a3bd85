import type { CallToolResult, ContentBlock } from '@modelcontextprotocol/client';

/** What the model is given for a result. One that the server marks as an error is thrown. */
export function mcpResult({ content = [], structuredContent, isError }: CallToolResult): unknown {
  const text = content.map(textOf).join('\n');
  if (isError) throw new Error(text || 'The tool failed, and gave no reason.');
  return text === '' ? (structuredContent ?? '') : text;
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
