import { basename, extname } from 'node:path';
import { buffer } from 'node:stream/consumers';
import type { InputPart } from '../agent/input.js';
import { decodeText, readBytes } from '../agent-files/text-file.js';
import type { Definition } from '../definition/definition.js';
import { messageOf, PerdureError } from '../kernel/errors.js';
import { jsonOrText } from './flags.js';

const MEDIA_TYPES: Record<string, string> = {
  '.pdf': 'application/pdf',
  '.png': 'image/png',
  '.jpg': 'image/jpeg',
  '.jpeg': 'image/jpeg',
  '.gif': 'image/gif',
  '.webp': 'image/webp',
  '.mp3': 'audio/mpeg',
  '.wav': 'audio/wav',
};

/** The argument, or for `-` all of standard input. */
export async function readInput(argument: string): Promise<string> {
  return argument === '-' ? decodeText(await buffer(process.stdin)).replace(/\r?\n$/, '') : argument;
}

export function parseInput(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch (error) {
    throw new PerdureError('invalid_input', `The input is not JSON: ${messageOf(error)}`);
  }
}

/** An agent is given text. Anything else is given the value that the text spells, unless it asks for text. */
export function inputFor({ kind, input: schema }: Definition, text: string, attachments: InputPart[]): unknown {
  if (attachments.length > 0) return text.trim() ? [{ type: 'text', text }, ...attachments] : attachments;
  if (kind === 'agent' || schema?.json.type === 'string') return text;
  if (text === '') return null;
  if (schema?.json.type === 'object' && text.trimStart().startsWith('{')) return parseInput(text);
  const value = jsonOrText(text);
  return schema || typeof value === 'object' ? value : text;
}

export function readAttachments({ file = [], image = [] }: { file?: string[]; image?: string[] }): InputPart[] {
  return [...file.map(filePart), ...image.map(imagePart)];
}

function imagePart(source: string): InputPart {
  if (/^https?:\/\//.test(source)) return { type: 'image', data: source };
  const mediaType = MEDIA_TYPES[extname(source).toLowerCase()];
  if (mediaType?.startsWith('image/')) return { type: 'image', data: readBytes(source).toString('base64'), mediaType };
  throw new PerdureError('invalid_input', `--image takes a .png, .jpg, .gif or .webp file, not ${source}. Try --file.`);
}

function filePart(path: string): InputPart {
  const bytes = readBytes(path);
  const filename = basename(path);
  const mediaType = MEDIA_TYPES[extname(path).toLowerCase()];
  if (mediaType) return { type: 'file', data: bytes.toString('base64'), mediaType, filename };
  // Every model reads text, but few take it as a file.
  const text = decodeText(bytes);
  if (!text.includes('\0')) return { type: 'text', text: `<file name=${JSON.stringify(filename)}>\n${text}\n</file>` };
  throw new PerdureError(
    'invalid_input',
    `Cannot attach ${path}: it is neither text nor one of ${Object.keys(MEDIA_TYPES).join(', ')}. Convert it first.`,
  );
}
