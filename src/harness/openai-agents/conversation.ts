import type { AgentInputItem, protocol } from '@openai/agents-core';
import { asText, type HarnessTurn, isAddress, isRecord, type Json, type MessagePart, partsOf } from '../adapter.js';
import type { State } from './state.js';

/** The conversation with this turn's message, as `items`, and the same in the form in which to pass it to the runner. */
export function inputOf(turn: HarnessTurn<State>): { items: AgentInputItem[]; input: string | AgentInputItem[] } {
  const { earlier, refused } = turn.state;
  const { turns: covered, items: first } = earlier.rewritten ?? { turns: 0, items: [] };
  const later = turn.history.flatMap(({ input, kept = [] }, index) =>
    index < covered || refused.includes(index + 1) ? [] : [...itemsOf(input), ...copied(kept)],
  );
  const past = [...copied(first), ...later];
  const items = [...past, ...itemsOf(turn.input)];
  // Guardrails get what the runner got, and one that was written for `run(agent, 'Hello')` expects text.
  return { items, input: past.length === 0 && typeof turn.input === 'string' ? turn.input : items };
}

function itemsOf(input: Json): AgentInputItem[] {
  if (isListOf(input, ({ role, content }) => role === 'user' && isListOf(content, isOwnPart))) return copied(input);
  if (isListOf(input, isOwnPart)) return copied([{ type: 'message', role: 'user', content: input }]);
  return [{ type: 'message', role: 'user', content: partsOf(input)?.map(contentOf) ?? asText(input) }];
}

function contentOf(part: MessagePart): protocol.UserContent {
  if (part.type === 'text') return { type: 'input_text', text: part.text };
  const { data, mediaType, filename } = part;
  const remote = isAddress(data);
  const url = remote ? data : `data:${mediaType};base64,${data}`;
  if (mediaType.startsWith('image/')) return { type: 'input_image', image: url };
  const format = /^audio\/(?:x-)?(wav|mp3|mpeg)$/.exec(mediaType)?.[1];
  if (format && !remote) return { type: 'audio', audio: data, format: format === 'wav' ? 'wav' : 'mp3' };
  if (remote) return { type: 'input_file', file: url };
  // OpenAI refuses a file's bytes without a name.
  return { type: 'input_file', file: url, filename: filename ?? `file.${mediaType.split('/')[1]}` };
}

function isOwnPart({ type }: Record<string, unknown>): boolean {
  return ['input_text', 'input_image', 'input_file', 'audio'].includes(String(type));
}

function isListOf(value: unknown, fits: (item: Record<string, unknown>) => boolean): boolean {
  return Array.isArray(value) && value.length > 0 && value.every((item) => isRecord(item) && fits(item));
}

function copied(items: Json): AgentInputItem[] {
  return JSON.parse(JSON.stringify(items));
}
