import type { Message } from '../../model/types.js';
import type { Trim } from '../events.js';
import { userText } from '../input.js';
import { clip, resultText } from '../results.js';
import type { Transcript } from '../state.js';

const SHORTEST_CLIP_CHARS = 500;
export const GAP = 'Earlier messages were left out, to fit the context window.';

function sizeOf(message: Message): number {
  return JSON.stringify(message.content).length;
}

function totalSize(messages: readonly Message[]): number {
  return messages.reduce((sum, message) => sum + sizeOf(message), 0);
}

/** The way to about halve a transcript, or undefined if nothing more can go. */
export function planTrim(transcript: Transcript): Trim | undefined {
  const { messages } = transcript;
  const total = totalSize(messages);
  // A cut never falls between a call and its result, and the latest step always stays.
  let drop = 0;
  let dropped = 0;
  for (const [index, message] of messages.entries()) {
    if (message.role !== 'tool') drop = index;
    if (message.role !== 'tool' && dropped >= total / 2) break;
    dropped += sizeOf(message);
  }
  // Only the input is that early, and it stays in any case.
  if (drop === 1 && transcript.turn.start === 0) drop = 0;
  const kept = messages.slice(drop);
  const results = kept.flatMap((message) => (message.role === 'tool' ? message.content : []));
  const longest = results.reduce(
    (most, part) => Math.max(most, part.type === 'tool-result' ? resultText(part).length : 0),
    0,
  );
  const clipChars =
    totalSize(kept) > total / 2 && longest > 2 * SHORTEST_CLIP_CHARS ? Math.floor(longest / 2) : undefined;
  const trim = { drop, clipChars, summary: drop > 0 ? transcript.summary : undefined };
  return totalSize(trimmed(transcript, trim)) < total ? trim : undefined;
}

export function applyTrim(transcript: Transcript, trim: Trim): void {
  const { turn } = transcript;
  const kept = trimmed(transcript, trim);
  turn.start = turn.start < trim.drop ? 0 : kept.length - (transcript.messages.length - turn.start);
  turn.failure = undefined;
  turn.summary = undefined;
  if (trim.drop > 0) transcript.summary = trim.summary;
  transcript.messages = kept;
  transcript.chars = totalSize(kept);
}

/** The turn's input is never dropped: it is the task. */
export function trimmed({ messages, turn }: Transcript, trim: Trim): Message[] {
  const { drop, summary } = trim;
  const input = turn.start < drop ? messages.slice(turn.start, turn.start + 1) : [];
  const kept = [...input, ...messages.slice(drop)].map((message) => clipped(message, trim));
  return drop === 0
    ? kept
    : kept.toSpliced(input.length, 0, userText(summary ? `${GAP} In summary:\n\n${summary}` : GAP));
}

/** Reasoning is never cut, since providers check it against its signature. */
function clipped(message: Message, { clipChars, textChars }: Trim): Message {
  if (message.role === 'tool' && clipChars !== undefined) {
    const content = message.content.map((part) =>
      part.type === 'tool-result' && (part.output.type === 'text' || part.output.type === 'error-text')
        ? { ...part, output: { ...part.output, value: clip(part.output.value, clipChars) } }
        : part,
    );
    return { ...message, content };
  }
  if (textChars === undefined) return message;
  const cut = <Part extends { type: string; text?: string; input?: unknown }>(part: Part): Part => {
    if (part.type === 'text') return { ...part, text: clip(part.text ?? '', textChars, 'message') };
    const json = part.type === 'tool-call' ? JSON.stringify(part.input) : '';
    return json.length > textChars ? { ...part, input: { cut: clip(json, textChars, 'input') } } : part;
  };
  if (message.role === 'user') return { ...message, content: message.content.map(cut) };
  return message.role === 'assistant' ? { ...message, content: message.content.map(cut) } : message;
}
