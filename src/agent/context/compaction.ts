import { largest, tokensOf } from '../../model/tokens.js';
import type { Message } from '../../model/types.js';
import type { Trim } from '../events.js';
import type { Transcript } from '../state.js';
import { trimmed } from './trim.js';

/** A file's cost does not follow from its size. This is about a large image's. */
const FILE_TOKENS = 1600;
const MESSAGE_TOKENS = 8;
/** The words that introduce a summary. */
const SUMMARY_FRAME_TOKENS = 20;
const SHORTEST_CLIP_CHARS = 200;

const sizes = new WeakMap<Message, number>();

export function totalTokens(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + messageTokens(message), 0);
}

function messageTokens(message: Message): number {
  let tokens = sizes.get(message);
  if (tokens === undefined) {
    tokens = MESSAGE_TOKENS;
    for (const part of typeof message.content === 'string' ? [message.content] : message.content)
      tokens += typeof part !== 'string' && part.type === 'file' ? FILE_TOKENS : tokensOf(part);
    sizes.set(message, tokens);
  }
  return tokens;
}

/**
 * The way to fit a transcript and a summary into `room`, or undefined if there is none. Old steps go first, then long
 * texts are cut, and last of all the latest step goes too, whole, since its reasoning cannot be cut.
 */
export function planCompaction(transcript: Transcript, room: number, summaryTokens: number): Trim | undefined {
  const { messages, turn } = transcript;
  // Keeping only half of the room makes compactions rare, and each of them costs the provider's prompt cache.
  const cut = cutFor(messages, room / 2 - summaryTokens);
  const gained = totalTokens(messages.slice(0, cut).filter((_, index) => index !== turn.start));
  for (const drop of [...(gained <= summaryTokens ? [0] : []), cut, messages.length]) {
    const left = room - (drop > 0 ? summaryTokens + SUMMARY_FRAME_TOKENS : 0);
    const fits = (trim: Trim): boolean => totalTokens(trimmed(transcript, trim)) <= left;
    if (fits({ drop })) return { drop };
    const clipped = (chars: number): Trim => ({ drop, clipChars: chars, textChars: chars });
    const chars = largest(SHORTEST_CLIP_CHARS, room * 4, (chars) => fits(clipped(chars)));
    if (chars !== undefined) return clipped(chars);
  }
  return undefined;
}

/** Where the latest steps that fit `tokens` begin. It is never between a call and its result, nor after the last step. */
function cutFor(messages: readonly Message[], tokens: number): number {
  let cut: number | undefined;
  let kept = 0;
  for (let index = messages.length - 1; index >= 0; index--) {
    kept += totalTokens(messages.slice(index, index + 1));
    if (cut !== undefined && kept > tokens) break;
    if (messages[index]?.role !== 'tool') cut = index;
  }
  return cut ?? 0;
}

export function cutToTokens(text: string, tokens: number): string {
  if (tokensOf(text) <= tokens) return text;
  const start = (chars: number): string => text.slice(0, chars).replace(/[\ud800-\udbff]$/, '');
  return start(largest(0, Math.min(text.length, tokens * 4), (chars) => tokensOf(start(chars)) <= tokens) ?? 0);
}
