// How a page's messages differ from those that it should have.
import { isDeepStrictEqual } from 'node:util';
import type { Message, ToolCall } from './messages.js';

const STRING_OR_SPACE = /("[^"\\]*(?:\\.[^"\\]*)*"?)|\s+/gs;

/** The client places results and activities by when they arrive, so only the other messages have an order to keep. */
export function isOrdered({ role }: Message): boolean {
  return role !== 'tool' && role !== 'activity';
}

export function textIn(message: Message | undefined): string {
  return typeof message?.content === 'string' ? message.content : '';
}

export function callIn(message: Message | undefined, id: string): ToolCall | undefined {
  return message?.toolCalls?.find((call) => call.id === id);
}

/**
 * What to add to the JSON that a page has for it to mean `wanted`. Undefined if nothing would do. A model spaces its JSON
 * as it likes, and the log keeps only the value.
 */
export function restOfJson(has: string, wanted: string): string | undefined {
  if (wanted.startsWith(has)) return wanted.slice(has.length);
  const compact = has.replace(STRING_OR_SPACE, '$1');
  if (wanted.startsWith(compact)) return wanted.slice(compact.length);
  try {
    return isDeepStrictEqual(JSON.parse(has), JSON.parse(wanted)) ? '' : undefined;
  } catch {
    return undefined;
  }
}

/** Activities are left out, since a page does not say which it has. */
export function areAlike(has: readonly Message[], wanted: readonly Message[]): boolean {
  const [left, right] = [inOrder(has), inOrder(wanted)];
  return left.length === right.length && left.every((message, index) => isAlike(message, right[index] as Message));
}

/** As much of a reply as the page has, corrected where it is wrong. Events can add all the rest. */
export function heldPartOf(reply: readonly Message[], held: ReadonlyMap<string, Message>): Message[] {
  const end = reply.findIndex((message) => isOrdered(message) && !held.has(message.id));
  return reply.slice(0, end < 0 ? undefined : end).flatMap((message): Message[] => {
    const has = held.get(message.id);
    if (!isOrdered(message)) return has || message.role === 'activity' ? [message] : [];
    const part = { ...message };
    if (part.content !== undefined && textIn(message).startsWith(textIn(has))) part.content = textIn(has);
    part.toolCalls &&= part.toolCalls.flatMap((call) => {
      const given = callIn(has, call.id)?.function.arguments;
      if (given === undefined) return [];
      const grows = restOfJson(given, call.function.arguments) !== undefined;
      return grows ? { ...call, function: { ...call.function, arguments: given } } : call;
    });
    return [part];
  });
}

function inOrder(messages: readonly Message[]): Message[] {
  const results = messages.filter(({ role }) => role === 'tool').sort((a, b) => (a.id < b.id ? -1 : 1));
  return [...messages.filter(isOrdered), ...results];
}

function isAlike(has: Message, wanted: Message): boolean {
  const [given, calls] = [has.toolCalls ?? [], wanted.toolCalls ?? []];
  const isSameCall = ({ id, function: { name, arguments: json } }: ToolCall, index: number): boolean => {
    const call = given[index];
    return call?.id === id && call.function.name === name && restOfJson(call.function.arguments, json) === '';
  };
  return (
    has.id === wanted.id &&
    has.role === wanted.role &&
    isDeepStrictEqual(has.content ?? '', wanted.content ?? '') &&
    given.length === calls.length &&
    calls.every(isSameCall)
  );
}
