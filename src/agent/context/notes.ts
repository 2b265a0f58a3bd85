import { PerdureError } from '../../kernel/errors.js';
import type { Event, Fields } from '../../kernel/events.js';
import { isOutcome } from '../../kernel/journal.js';
import { isRecord } from '../../kernel/json.js';
import type { Message } from '../../model/types.js';
import { type Tool, type ToolCall, tool } from '../../tool/tool.js';
import { ContextTrimmed } from '../events.js';
import { userText } from '../input.js';
import type { AgentOptions } from '../options.js';
import type { Transcript } from '../state.js';

// Each note is a memo of its own, so that a change logs only that note.
const NOTE = 'note:';
const TODOS = 'todos';
const MOST_CHARS = 8000;

type Todo = { task: string; status: 'todo' | 'doing' | 'done' };

/** The working memory's tools. They change only the session's own log, so they may run again, and in a fork. */
export function notesTools(options: AgentOptions<unknown>): Tool[] {
  const keep = ({ memo, turn }: ToolCall, name: string, text: string): string => {
    const [before, after] = [render(turn.memo).length, render({ ...turn.memo, [name]: text }).length];
    if (after > mostChars(options) && after > before) {
      const message = `Notes and to-dos would take ${after} characters, over the limit of ${mostChars(options)}. Shorten or delete some.`;
      throw new PerdureError('limit_exceeded', message);
    }
    memo.set(name, text);
    return 'Saved.';
  };
  const text = { type: 'string' } as const;
  const todo = {
    type: 'object',
    properties: { task: text, status: { type: 'string', enum: ['todo', 'doing', 'done'] } },
    required: ['task', 'status'],
  };
  return [
    tool<{ name: string; text: string }>({
      name: 'write_note',
      description: 'Write or replace a note that you will always see in this conversation. Empty text deletes it.',
      input: { type: 'object', properties: { name: { ...text, maxLength: 100 }, text }, required: ['name', 'text'] },
      effect: 'read',
      execute: (note, call) => keep(call, NOTE + note.name, note.text.trim()),
    }),
    tool<{ todos: Todo[] }>({
      name: 'write_todos',
      description: 'Replace your whole to-do list, which you will always see in this conversation.',
      input: { type: 'object', properties: { todos: { type: 'array', items: todo } }, required: ['todos'] },
      effect: 'read',
      execute: ({ todos }, call) =>
        keep(call, TODOS, todos.map(({ task, status }) => `- [${status}] ${task}`).join('\n')),
    }),
    // One after another, so that each call is checked against the size that those before it left.
  ].map((made) => ({ ...made, lane: 'notes' }));
}

/**
 * The model sees each note in the call that wrote it, until the transcript is trimmed. Only then are the notes put
 * before the transcript, as they were at that moment. So writing a note leaves the start of the prompt, and with it the
 * provider's cache, as it is. They are not among the instructions, since a model wrote them.
 */
export function pinnedNotes({ pinned = '' }: Transcript, chars: number): Message[] {
  const heading =
    'Your own notes, as they were when earlier messages were cut. Your later calls of write_note and write_todos update them:';
  return pinned ? [userText(`${heading}\n\n${pinned.slice(0, chars)}`)] : [];
}

export function currentNotes({ notes }: Transcript, chars: number): Message[] {
  const text = notes && chars > 0 ? render(notes).slice(0, chars) : '';
  return text ? [userText(`Your own notes, as they are now:\n\n${text}`)] : [];
}

/** The most that notes can add to the next call, whether or not the transcript is trimmed first. */
export function longestNotes(transcript: Transcript, options: AgentOptions<unknown>): Message[] {
  const { pinned = '', notes = {} } = transcript;
  const current = render(notes);
  const longer = Buffer.byteLength(current) > Buffer.byteLength(pinned) ? current : pinned;
  return options.notes ? pinnedNotes({ ...transcript, pinned: longer }, mostChars(options)) : [];
}

/** Keeps the transcript's copy of the notes, from the memo that their calls set. */
export function foldNotes(transcript: Transcript, event: Event): void {
  const { type, data } = event;
  if (isRecord(data.memo) && isOutcome(type, data)) {
    const written = Object.entries(data.memo).filter(([name]) => isNote(name));
    if (written.length > 0) transcript.notes = { ...transcript.notes, ...Object.fromEntries(written) };
  } else if (ContextTrimmed.is(event) && transcript.notes) transcript.pinned = render(transcript.notes);
}

export function mostChars({ context }: AgentOptions<unknown>): number {
  return Math.min(MOST_CHARS, Math.floor((context?.tokens ?? Number.POSITIVE_INFINITY) / 2));
}

function isNote(name: string): boolean {
  return name === TODOS || name.startsWith(NOTE);
}

function render(memo: Readonly<Fields>): string {
  return Object.entries(memo)
    .filter(([name, text]) => text && isNote(name))
    .map(([name, text]) => `## ${name === TODOS ? 'To do' : name.slice(NOTE.length)}\n${text}`)
    .join('\n\n');
}
