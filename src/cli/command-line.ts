import type { Request, RequestKind } from '../kernel/events.js';
import type { Globals } from './flags.js';
import { escapeControls } from './text.js';

const ANSWERS: Record<RequestKind, [command: string, ...flags: string[]][]> = {
  approval: [['approve'], ['deny']],
  in_doubt: ['done', 'failed', 'retry'].map((decision) => ['answer', '--decision', decision]),
  question: [['answer', '--value', 'YOUR ANSWER']],
  budget: [['answer', '--decision', 'retry'], ['deny']],
  code_changed: [['answer', '--decision', 'retry'], ['approve'], ['deny']],
};

/** A command to paste into a shell, for the same store and tenant as this one. */
export function commandLine(
  globals: Globals,
  command: string,
  operands: readonly string[],
  ownFlags: readonly string[] = [],
): string {
  const flags = [...ownFlags];
  // The variable may have been set for this one command. A URL is left to it, since it may need its password.
  const { PERDURE_DB } = process.env;
  const db = globals.db ?? (PERDURE_DB?.includes('://') ? undefined : PERDURE_DB);
  if (globals.url !== undefined) flags.push('--url', globals.url);
  else if (db) flags.push('--db', withoutPassword(db));
  if (globals.tenant !== undefined) flags.push('--tenant', globals.tenant);
  const words = operands.some((word) => word.startsWith('-')) ? [...flags, '--', ...operands] : [...operands, ...flags];
  // Without the flag, npx in a folder that lacks Perdure would fetch whatever has that name on the registry.
  const program = process.env.npm_command === 'exec' ? ['npx', '--no', '--', 'perdure'] : ['perdure'];
  return escapeControls([...program, command, ...words].map(quote).join(' '));
}

/** One command for each way to answer a request. */
export function answerCommands(globals: Globals, sessionId: string, { id, kind }: Request): string[] {
  return ANSWERS[kind].map(([command, ...flags]) => commandLine(globals, command, [sessionId, id], flags));
}

export function withoutPassword(db: string): string {
  return db.replace(/^(\w+:\/\/[^:/@]*):.*@/, '$1@').replace(/([?&])password=[^&]*&?/, '$1');
}

function quote(word: string): string {
  return /^[\w@%+:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
