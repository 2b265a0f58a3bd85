import { readFileSync } from 'node:fs';
import { messageOf, PerdureError } from '../kernel/errors.js';

const REASONS: Record<string, string> = {
  ENOENT: 'there is no such file. Check the path.',
  EISDIR: 'it is a folder. Name a file in it.',
  EACCES: 'you may not read it. Check its permissions.',
};

/** A file that the user named, or an error that says why it cannot be read. */
export function readBytes(path: string): Buffer {
  try {
    return readFileSync(path);
  } catch (error) {
    const reason = error instanceof Error && 'code' in error ? REASONS[String(error.code)] : undefined;
    throw new PerdureError('invalid_input', `Cannot read ${path}: ${reason ?? messageOf(error)}`, { cause: error });
  }
}

export function readTextFile(path: string): string {
  return decodeText(readBytes(path));
}

/** Reads UTF-8, and what Windows tools also write: a byte order mark, UTF-16 and Windows-1252. */
export function decodeText(bytes: Uint8Array): string {
  const [first, second, third, fourth] = bytes;
  if ((first === 0xff && second === 0xfe) || (first && second === 0 && third && fourth === 0))
    return new TextDecoder('utf-16le').decode(bytes);
  if ((first === 0xfe && second === 0xff) || (first === 0 && second && third === 0 && fourth))
    return new TextDecoder('utf-16be').decode(bytes);
  try {
    return new TextDecoder('utf-8', { fatal: true }).decode(bytes);
  } catch {
    return new TextDecoder('windows-1252').decode(bytes);
  }
}
