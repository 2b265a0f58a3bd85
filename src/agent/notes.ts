import { PerdureError } from '../kernel/errors.js';
import type { Fields } from '../kernel/events.js';
import type { Message } from '../model/types.js';
import { type Tool, type ToolCall, tool } from '../tool/tool.js';
import { userText } from './input.js';
import type { AgentOptions } from './options.js';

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

/** What goes before the transcript in each call. It is not among the instructions, since a model wrote it. */
export function notesMessages(memo: Readonly<Fields>, options: AgentOptions<unknown>): Message[] {
  return options.notes ? notesWithin(memo, mostChars(options)) : [];
}

export function notesWithin(memo: Readonly<Fields>, chars: number): Message[] {
  const text = render(memo).slice(0, chars);
  return text ? [userText(`Your own notes, as they are now:\n\n${text}`)] : [];
}

export function mostChars({ context }: AgentOptions<unknown>): number {
  return Math.min(MOST_CHARS, Math.floor((context?.tokens ?? Number.POSITIVE_INFINITY) / 2));
}

function render(memo: Readonly<Fields>): string {
  return Object.entries(memo)
    .filter(([name, text]) => text && (name === TODOS || name.startsWith(NOTE)))
    .map(([name, text]) => `## ${name === TODOS ? 'To do' : name.slice(NOTE.length)}\n${text}`)
    .join('\n\n');
}
