interface Hints {
  /** The charset that the source declares. One that is unknown is ignored. */
  charset?: string;
  /** The bytes may end in the middle of a character. */
  cut?: boolean;
}

/** Reads UTF-8, and what Windows tools also write: a byte order mark, UTF-16 and Windows-1252. */
export function decodeText(bytes: Uint8Array, { charset, cut = false }: Hints = {}): string {
  const [first, second, third, fourth] = bytes;
  if ((first === 0xff && second === 0xfe) || (first && second === 0 && third && fourth === 0))
    return new TextDecoder('utf-16le').decode(bytes);
  if ((first === 0xfe && second === 0xff) || (first === 0 && second && third === 0 && fourth))
    return new TextDecoder('utf-16be').decode(bytes);
  const marked = first === 0xef && second === 0xbb && third === 0xbf;
  const declared = marked ? new TextDecoder() : decoderOf(charset);
  // Unless it streams, Node 20 reads Windows-1252 as Latin-1, and loses the euro sign and curly quotes.
  if (declared) return declared.decode(bytes, { stream: true });
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes, { stream: cut });
  } catch {
    return new TextDecoder('windows-1252').decode(bytes, { stream: true });
  }
}

function decoderOf(charset: string | undefined): InstanceType<typeof TextDecoder> | undefined {
  try {
    return charset ? new TextDecoder(charset) : undefined;
  } catch {
    return undefined;
  }
}
