import { readFileSync } from 'node:fs';
import { messageOf, PerdureError } from '../kernel/errors.js';
import { decodeText } from '../net/charset.js';

export { decodeText };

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
