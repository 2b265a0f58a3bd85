import { isOrdered } from './compare.js';
import { ACTIVITY_TYPES, type AgUiEvent, type Message } from './messages.js';

// The official client fails on an event of more than 10 MiB.
const SNAPSHOT_CHARS = 8_000_000;
const LEFT_OUT = { type: 'text', text: '[A file was attached here.]' };

/**
 * The snapshots that turn the messages that a page has into `wanted`. The official client merges a snapshot: it leaves
 * the messages that it knows where they are, and keeps all its reasoning unless the snapshot has some. Where that would go
 * wrong, a first snapshot clears the way.
 */
export function snapshotsFor(has: readonly Message[], wanted: readonly Message[]): AgUiEvent[] {
  const ids = new Set(wanted.map(({ id }) => id));
  const staying = has.filter((message) => isOrdered(message) && ids.has(message.id));
  const misplaced = wanted.filter(isOrdered).find(({ id }, index) => id !== (staying[index]?.id ?? id));
  const start = misplaced ? wanted.slice(0, wanted.indexOf(misplaced)) : wanted;
  const isReasoning = ({ role }: Message): boolean => role === 'reasoning';
  let blanks: Message[] = [];
  // Reasoning that is first replaced by a message of another role goes with the second snapshot.
  if (!wanted.some(isReasoning))
    blanks = has.filter(isReasoning).map(({ id }) => ({ id, role: 'assistant', content: '' }));
  else if (misplaced) blanks = [{ id: 'perdure-blank', role: 'reasoning', content: '' }];
  return (misplaced || blanks.length > 0 ? [[...start, ...blanks], wanted] : [wanted]).map(snapshotOf);
}

/** A message's content, with a note in the place of each file that it holds. */
export function withoutFiles(content: unknown): unknown {
  return Array.isArray(content) ? content.map((part) => (part.source?.type === 'data' ? LEFT_OUT : part)) : content;
}

/** The metadata lets a snapshot remove our activities, and no one else's. */
function snapshotOf(messages: readonly Message[]): AgUiEvent {
  const metadata = { '@ag-ui/client': { authoritativeActivityTypes: ACTIVITY_TYPES } };
  return { type: 'MESSAGES_SNAPSHOT', messages: fitted(messages), metadata };
}

/** Leaves out the oldest attachments of a conversation that would be too large. */
function fitted(messages: readonly Message[]): Message[] {
  let excess = JSON.stringify(messages).length - SNAPSHOT_CHARS;
  return messages.map((message) => {
    if (excess <= 0 || !Array.isArray(message.content)) return message;
    const content = withoutFiles(message.content);
    excess -= JSON.stringify(message.content).length - JSON.stringify(content).length;
    return { ...message, content };
  });
}
