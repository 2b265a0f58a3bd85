import type { ReplyPart } from '../model/types.js';

/** What a provider did by itself while it wrote a reply. A list that would be empty is left out. */
export interface ProviderUse {
  /** Calls of the provider's own tools, such as web search. One whose result comes in the next reply is listed in both. */
  providerCalls?: { id: string; tool: string; args?: unknown; result?: unknown; isError?: boolean }[];
  /** What the reply found or cites. Outsiders wrote these, so check a URL before you make it a link. */
  sources?: { url?: string; title?: string }[];
}

type ProviderCall = NonNullable<ProviderUse['providerCalls']>[number];
type Source = NonNullable<ProviderUse['sources']>[number];

/** Pairs each of the provider's calls with its result, and lists each source once, however often it is cited. */
export function providerUseOf(content: readonly ReplyPart[]): ProviderUse {
  const calls = new Map<string, ProviderCall>();
  const sources = new Map<string | undefined, Source>();
  for (const part of content) {
    if (part.type === 'provider-call') calls.set(part.id, { id: part.id, tool: part.tool, args: part.args });
    else if (part.type === 'provider-result') {
      const { id, tool, result, isError } = part;
      calls.set(id, { id, tool, ...calls.get(id), result, ...(isError && { isError }) });
    } else if (part.type === 'source' && (part.url || part.title)) {
      const { url, title } = part;
      sources.set(url || title, { ...sources.get(url || title), ...(url && { url }), ...(title && { title }) });
    }
  }
  return {
    ...(calls.size > 0 && { providerCalls: [...calls.values()] }),
    ...(sources.size > 0 && { sources: [...sources.values()] }),
  };
}
