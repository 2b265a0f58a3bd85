import { createRequire } from 'node:module';
import { styleText } from 'node:util';
import type { Usage } from '../kernel/events.js';

const require = createRequire(import.meta.url);

export type Paint = Record<'bold' | 'dim' | 'red' | 'green' | 'yellow' | 'cyan', (text: string) => string>;

/** Colours for a stream. They do nothing for a pipe, a dumb terminal or under NO_COLOR. */
export function paintFor(stream: NodeJS.WritableStream): Paint {
  // Empty text stays empty, so that callers can still test for it.
  const style = (name: keyof Paint) => (text: string) => text && styleText(name, text, { stream });
  return {
    bold: style('bold'),
    dim: style('dim'),
    red: style('red'),
    green: style('green'),
    yellow: style('yellow'),
    cyan: style('cyan'),
  };
}

// Control characters can move the cursor or set the clipboard, and direction overrides can disguise what is approved.
const UNSAFE = /(?![\n\t])[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;

/** Spells out, as JSON would, each character that a terminal would obey rather than show. */
export function escapeControls(text: string): string {
  return text.replace(UNSAFE, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Users' or models' text, safe for a terminal, with its lines kept. */
export function printable(text: string): string {
  return escapeControls(text.replace(/\r(?=\n|$)/g, ''));
}

/** Text as it is and any other value as JSON, safe for a terminal, on one line of at most `maxChars`. */
export function oneLine(value: unknown, maxChars = Number.POSITIVE_INFINITY): string {
  const text = typeof value === 'string' ? value : (JSON.stringify(value) ?? '');
  const line = printable(text.slice(0, maxChars * 4).replace(/\s*[\n\t]\s*/g, ' '));
  const characters = [...line];
  return characters.length > maxChars ? `${characters.slice(0, Math.max(0, maxChars - 1)).join('')}…` : line;
}

/** The columns that text takes in a terminal. */
export function widthOf(text: string): number {
  // The library is slow to load, and most commands measure nothing.
  const { default: stringWidth }: typeof import('string-width') = require('string-width');
  return stringWidth(text);
}

/** Lines up rows of cells, which may be painted. Users' text must have been through `oneLine`. */
export function table(rows: readonly (readonly string[])[]): string {
  const widths: number[] = [];
  for (const row of rows)
    for (const [column, cell] of row.entries()) widths[column] = Math.max(widths[column] ?? 0, widthOf(cell));
  const pad = (cell: string, column: number): string => cell + ' '.repeat((widths[column] ?? 0) - widthOf(cell));
  return rows.map((row) => row.map(pad).join('  ').trimEnd()).join('\n');
}

export function dollars(usd: number): string {
  return `$${usd.toFixed(usd > 0 && usd < 1 ? 4 : 2)}`;
}

/** The share of the input that was read from the provider's cache. It is 0% only for none, and 100% only for all. */
export function hitRate({
  inputTokens,
  cachedInputTokens = 0,
}: Pick<Usage, 'inputTokens' | 'cachedInputTokens'>): string {
  if (cachedInputTokens <= 0) return '0%';
  if (cachedInputTokens >= inputTokens) return '100%';
  return `${Math.min(99, Math.max(1, Math.round((100 * cachedInputTokens) / inputTokens)))}%`;
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.max(0, Math.round(ms))} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  if (ms < 3_600_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 172_800_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

export function count(number: number, noun: string): string {
  return `${number.toLocaleString('en-US')} ${noun}${number === 1 ? '' : 's'}`;
}
