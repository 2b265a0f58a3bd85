import type { StoredError } from '../kernel/errors.js';
import { asText, type Json } from '../kernel/json.js';
import type { Message } from '../model/types.js';

export type ResultPart = Extract<Extract<Message, { role: 'tool' }>['content'][number], { type: 'tool-result' }>;
export type ResultOutput = { type: 'text' | 'error-text'; value: string };

export const DEFAULT_RESULT_CHARS = 100_000;

/** A call's outcome as the model sees it: a string unchanged, and any other value as JSON. A `note` goes first. */
export function resultOutput(
  { result, quoted, error, note }: { result?: Json; quoted?: boolean; error?: StoredError; note?: string },
  maxChars: number,
): ResultOutput {
  if (note !== undefined && !error) {
    const rest = (result ?? null) === null ? '' : `\n${resultOutput({ result, quoted }, maxChars).value}`;
    return { type: 'text', value: wellFormed(note) + rest };
  }
  return error
    ? { type: 'error-text', value: wellFormed(clip(`Error: ${error.message}`, maxChars)) }
    : { type: 'text', value: wellFormed(clip(quoted ? JSON.stringify(result) : asText(result), maxChars)) };
}

/** Some providers refuse a request that holds half of a surrogate pair, as text cut in mid-emoji does. */
export function wellFormed(text: string): string {
  return text.toWellFormed();
}

export function clip(text: string, maxChars: number, what = 'result'): string {
  if (text.length <= maxChars) return text;
  const kept = text.slice(0, maxChars).replace(/[\ud800-\udbff]$/, '');
  // A result that is cut again still tells its whole length.
  const whole = /the first \d+ of its (\d+) characters\.]$/.exec(text.slice(-80))?.[1] ?? text.length;
  return `${kept}\n\n[The ${what} was cut: this is the first ${kept.length} of its ${whole} characters.]`;
}

export function resultText({ output }: ResultPart): string {
  return 'value' in output ? asText(output.value) : '';
}
