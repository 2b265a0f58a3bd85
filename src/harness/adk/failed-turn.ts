// Later turns remember what a failed turn did, as in ADK, but not what would make their own model calls fail too.
import { type Event, getFunctionCalls, getFunctionResponses } from '@google/adk';
import { FILE_LEFT_OUT } from '../adapter.js';
import type { Part } from './content.js';

const NOTE: Part = { text: FILE_LEFT_OUT };

export function mendFailedTurn(events: Event[], error: unknown): Event[] {
  if (Object(error).code === 'context') return withoutOverflow(events);
  return withoutUnsentFiles(withoutOpenCalls(events));
}

/** The files since the latest reply give way to a note. */
export function withoutUnsentFiles(events: Event[]): Event[] {
  const replied = lastReply(events);
  return events.map((event, index) => {
    if (index <= replied || !event.content?.parts) return event;
    const parts = event.content.parts.map((part) => (part.inlineData || part.fileData ? NOTE : part));
    return { ...event, content: { ...event.content, parts } };
  });
}

/** Gemini refuses a conversation with a call that has no result. */
function withoutOpenCalls(events: Event[]): Event[] {
  const answered = new Set(events.flatMap(getFunctionResponses).map(({ id }) => id));
  return events.map((event) => (getFunctionCalls(event).every(({ id }) => answered.has(id)) ? event : silent(event)));
}

/** The input stays only if a model has been able to read it. */
function withoutOverflow(events: Event[]): Event[] {
  const wasRead = lastReply(events) >= 0;
  return events.map((event, index) => (index === 0 && wasRead ? event : silent(event)));
}

function lastReply(events: Event[]): number {
  // A workflow's node also speaks in the model's role, but to no model.
  return events.findLastIndex(({ content, nodeInfo, finishReason, usageMetadata }) => {
    return content?.role === 'model' && (!nodeInfo || finishReason !== undefined || usageMetadata !== undefined);
  });
}

/** What it did to the state still counts. */
function silent(event: Event): Event {
  return { ...event, content: undefined };
}
