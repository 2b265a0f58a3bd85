import type { Event } from '../kernel/events.js';
import { isRecord } from '../kernel/json.js';

/**
 * An event as readers get it. What a guardrail has yet to pass must be stored, or a crash would lose it, so its event
 * is marked `withheld` and loses that content here. What is let through comes in a later event.
 */
export function forReaders(event: Event): Event {
  if (event.data.withheld !== true || event.type.endsWith('.failed')) return event;
  const {
    result: _result,
    error: _error,
    value: _value,
    answer: _answer,
    memo: _memo,
    note: _note,
    content,
    ...data
  } = event.data;
  if (!Array.isArray(content)) return { ...event, data };
  return { ...event, data: { ...data, content: content.filter((part) => isRecord(part) && part.type === 'call') } };
}
