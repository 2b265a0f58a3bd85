import { isUtf8 } from 'node:buffer';
import { requireBundled } from '../kernel/package.js';

// The libraries are loaded on first use, so that importing Perdure does not pay for their tables.

/** The text of bytes that do not say how they are encoded, such as a file's. */
export function decodeText(bytes: Uint8Array): string {
  // By itself chardet reads an English sentence in UTF-8 with one "ë" as Latin-1, which would garble files that 0.1.0 reads.
  if (isUtf8(bytes)) return new TextDecoder().decode(bytes);
  const chardet: typeof import('chardet') = requireBundled('chardet');
  const iconv: typeof import('iconv-lite') = requireBundled('iconv-lite');
  return iconv.decode(bytes, chardet.detect(bytes) as string);
}

/**
 * The text of bytes that came with a media type, read as a browser would: by a byte order mark, else the declared
 * charset, else a declaration inside HTML or XML, else as UTF-8.
 */
export function decodeContent(bytes: Buffer, mediaType: string): string {
  const { decodeBuffer }: typeof import('encoding-sniffer') = requireBundled('encoding-sniffer');
  return decodeBuffer(bytes, {
    transportLayerEncodingLabel: charsetOf(mediaType),
    defaultEncoding: 'utf-8',
    // Other text may quote a <meta> tag, so only its first three bytes are searched, for a byte order mark.
    maxBytes: /^[^;]*(ht|x)ml/i.test(mediaType) ? 1024 : 3,
  });
}

export function charsetOf(mediaType: string): string | undefined {
  return /;\s*charset\s*=\s*["']?([\w:.-]+)/i.exec(mediaType)?.[1];
}
