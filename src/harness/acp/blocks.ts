import type { ContentBlock, PromptCapabilities } from '@agentclientprotocol/sdk';
import { isAddress, type MessagePart, PerdureError } from '../adapter.js';

/** Every assistant takes text and links. It must have declared any other kind of block, or this throws. */
export function blocksOf(parts: readonly MessagePart[], takes: PromptCapabilities): ContentBlock[] {
  return parts.map((part, index): ContentBlock => {
    if (part.type === 'text') return part;
    const { data, mediaType: mimeType, filename } = part;
    if (isAddress(data))
      return {
        type: 'resource_link',
        uri: data,
        name: filename ?? data,
        ...(!mimeType.endsWith('/*') && { mimeType }),
      };
    const type = (['image', 'audio'] as const).find((each) => mimeType.startsWith(`${each}/`));
    const capability = type ?? 'embeddedContext';
    if (!takes[capability]) {
      const file = filename ? `"${filename}" (${mimeType})` : `a file of type ${mimeType}`;
      const message = `The assistant cannot be sent ${file}: it lacks the prompt capability "${capability}".`;
      throw new PerdureError('invalid_input', `${message} Give the file's URL, or put it in the assistant's folder.`);
    }
    if (type) return { type, data, mimeType };
    // A `file:` address would send the assistant looking for it on disk.
    const uri = `attachment:${encodeURIComponent(filename ?? `part-${index + 1}`)}`;
    return { type: 'resource', resource: { uri, mimeType, blob: data } };
  });
}
