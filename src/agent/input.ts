import { asText, isRecord, type Json } from '../kernel/json.js';
import type { Message } from '../model/types.js';
import { inlineText } from '../net/inline-text.js';
import { wellFormed } from './results.js';

/** One part of a message to an agent. `data` is bytes, base64 text, an http(s) or data URL, or a text file's own text. */
export type InputPart =
  | { type: 'text'; text: string }
  | { type: 'image'; data: Uint8Array | URL | string; mediaType?: string }
  | { type: 'file'; data: Uint8Array | URL | string; mediaType: string; filename?: string };

export type MessagePart =
  { type: 'text'; text: string } | { type: 'file'; data: string; mediaType: string; filename?: string };

type UserPart = Extract<Message, { role: 'user' }>['content'][number];

export const FILE_LEFT_OUT = '[A file was left out here, since it could not be sent.]';

// How each format's first bytes look in base64.
const SIGNATURES = [
  ['iVBORw0KGgo', 'image/png'],
  ['/9j/', 'image/jpeg'],
  ['R0lGOD', 'image/gif'],
  ['UklGR', 'image/webp'],
  ['JVBERi', 'application/pdf'],
] as const;

export function userText(text: string): Message {
  return { role: 'user', content: [{ type: 'text', text: wellFormed(text) }] };
}

/** Text as it is, a list of parts as those parts, and any other value as JSON. */
export function userMessage(input: Json): Message {
  const content = partsOf(input);
  return content ? { role: 'user', content } : userText(asText(input));
}

/** The input's parts, if it is a list of them. A file's `data` is base64 or an http(s) URL, and a text file is text. */
export function partsOf(input: Json): MessagePart[] | undefined {
  if (!isParts(input)) return undefined;
  return input
    .filter((part) => !isBlank(part))
    .map(toPart)
    .map((part) => (typeof part === 'string' ? { type: 'text', text: `[${part}]` } : part));
}

/** What is wrong with an input, if anything. */
export function inputProblem(input: Json): string | undefined {
  if (input === null || (typeof input === 'string' && input.trim() === '')) return 'It is empty.';
  return partsProblem(input);
}

/** What is wrong with a list of parts, if the input is one. */
export function partsProblem(input: Json): string | undefined {
  if (!isParts(input)) return undefined;
  return input.every(isBlank) ? 'It is empty.' : input.map(toPart).find((part) => typeof part === 'string');
}

/** A file that made a call fail would make every later one fail too, so those since the latest reply give way to a note. */
export function dropUnsentFiles(messages: Message[]): void {
  const note: UserPart = { type: 'text', text: FILE_LEFT_OUT };
  for (let index = messages.findLastIndex(({ role }) => role === 'assistant') + 1; index < messages.length; index++) {
    const message = messages[index];
    if (message?.role !== 'user') continue;
    messages[index] = { ...message, content: message.content.map((part) => (part.type === 'file' ? note : part)) };
  }
}

/** Whether a file's `data` is where to find it, and not its bytes. */
export function isAddress(data: string): boolean {
  return /^https?:\/\//.test(data);
}

/** Some providers refuse a text part that says nothing. */
function isBlank({ type, text }: { [key: string]: Json }): boolean {
  return type === 'text' && typeof text === 'string' && text.trim() === '';
}

function isParts(input: Json): input is { [key: string]: Json }[] {
  return (
    Array.isArray(input) &&
    input.length > 0 &&
    input.every((part) => isRecord(part) && ['text', 'image', 'file'].includes(String(part.type)))
  );
}

/** Every model reads text, but few take it as a file. */
function textFile(text: string, filename: Json | undefined): MessagePart {
  const name = typeof filename === 'string' ? ` name=${JSON.stringify(filename)}` : '';
  return { type: 'text', text: wellFormed(`<file${name}>\n${text}\n</file>`) };
}

/** The part, or what is wrong with it. */
function toPart(part: { [key: string]: Json }, index: number): MessagePart | string {
  const subject = `Part ${index + 1} (${String(part.type)})`;
  if (part.type === 'text')
    return typeof part.text === 'string' ? { type: 'text', text: wellFormed(part.text) } : `${subject} has no "text".`;
  // `image` and `url` are what other libraries call the field.
  const given = part.data ?? part.image ?? part.url;
  if (typeof given !== 'string' || given === '') return `${subject} has no "data".`;
  const file = inlineText(given, part.mediaType);
  if (file) return 'text' in file ? textFile(file.text, part.filename) : `${subject} ${file.problem}`;
  const inline = /^data:([^;,]+)[^,]*;base64,/.exec(given);
  const data = given.slice(inline?.[0].length ?? 0);
  const remote = isAddress(data) && URL.canParse(data);
  if (!remote && /[^\w+/=\s-]/.test(data))
    return `${subject} must be bytes, base64 or an http(s) URL. To send a file, read it first.`;
  const guessed =
    SIGNATURES.find(([start]) => data.startsWith(start))?.[1] ??
    (remote && part.type === 'image' ? 'image/*' : undefined);
  const mediaType = typeof part.mediaType === 'string' ? part.mediaType : (inline?.[1] ?? guessed);
  if (mediaType === undefined) return `${subject} needs a "mediaType", such as "text/plain".`;
  return { type: 'file', data, mediaType, ...(typeof part.filename === 'string' && { filename: part.filename }) };
}
