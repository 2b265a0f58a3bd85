import { providerUseOf } from '../../conversation/provider-use.js';
import {
  type Event,
  MessageDropped,
  RequestOpened,
  SessionFreed,
  SessionHeld,
  TurnCompensating,
  TurnEnded,
  TurnRetried,
  TurnStarted,
} from '../../kernel/events.js';
import { ModelCompleted, ModelDelta, ModelStarted } from '../../model/events.js';
import type { ReplyPart } from '../../model/types.js';
import { ToolCompleted, ToolStarted } from '../../tool/events.js';
import { MapListed } from '../../workflow/events.js';
import { EXIT } from '../exit.js';
import { type AddCommand, wholeNumber } from '../flags.js';
import { watchInterrupts } from '../interrupt.js';
import { withTenant } from '../open.js';
import { flushed, print, printJson } from '../output.js';
import { count, oneLine, paintFor } from '../text.js';

// The sequence number, the time and the type.
const PREFIX_COLUMNS = 34;

export const log: AddCommand = (program, globals) => {
  program
    .command('log')
    .description("Print a session's events; with --json, in full as JSON Lines")
    .argument('<session>')
    .option('--after <seq>', 'start after this sequence number', wholeNumber)
    .option('--follow', 'keep printing new events')
    .action((id: string, flags: { after?: number; follow?: boolean }) =>
      withTenant(globals, async (sessions) => {
        const { signal } = watchInterrupts();
        for await (const event of sessions.session(id).events({ ...flags, signal })) {
          if (globals.json) printJson(event);
          else print([eventLine(event), ...remarkLines(event)].join('\n'));
          if (!(await flushed())) break;
        }
        if (signal.aborted) process.exitCode = EXIT.interrupted;
      }),
    );
};

function eventLine(event: Event): string {
  const paint = paintFor(process.stdout);
  const when = `${String(event.seq).padStart(4)} ${new Date(event.time).toTimeString().slice(0, 8)}`;
  const room = Math.max(40, (process.stdout.columns || 240) - PREFIX_COLUMNS);
  const words = gistOf(event).flatMap((value) => oneLine(value ?? '', room) || []);
  const colour = event.data.error ? paint.red : paint.cyan;
  return `${paint.dim(when)} ${colour(oneLine(event.type).padEnd(18))} ${oneLine(words.join(' '), room)}`.trimEnd();
}

/** A reply's warnings and repairs have lines of their own, so that a long reply cannot hide them. */
function remarkLines(event: Event): string[] {
  if (!ModelCompleted.is(event)) return [];
  const { yellow } = paintFor(process.stdout);
  const { warnings = [], repairs = [] } = event.data;
  const line = (label: string, text: string): string =>
    `${' '.repeat(PREFIX_COLUMNS - 1)}${yellow(label)} ${oneLine(text, 500)}`;
  return [...warnings.map((text) => line('warning:', text)), ...repairs.map((text) => line('repair:', text))];
}

function gistOfPart(part: ReplyPart): string | undefined {
  if (part.type === 'text' || part.type === 'reasoning') return part.text;
  if (part.type === 'call') return `→ ${part.tool}`;
  if (part.type === 'provider-call') return `[provider's ${part.tool}]`;
  return part.type === 'provider-result' && part.isError ? `[provider's ${part.tool} failed]` : undefined;
}

function gistOf(event: Event): unknown[] {
  if (TurnStarted.is(event)) return [event.data.input];
  if (TurnEnded.is(event)) return [event.data.status, event.data.error?.message ?? event.data.output];
  if (TurnRetried.is(event)) return [`turn ${event.data.turn}`, event.data.by && `by ${event.data.by}`];
  if (TurnCompensating.is(event)) return [event.data.ending.status, event.data.ending.error?.message];
  if (SessionHeld.is(event)) return [event.data.reason, event.data.message];
  if (SessionFreed.is(event)) return [event.data.reason];
  if (MapListed.is(event)) return [`map ${event.data.map}`, count(event.data.marks.length, 'item')];
  if (MessageDropped.is(event) && event.data.reason) return [event.data.reason];
  if (ModelStarted.is(event)) return [event.data.model, event.data.purpose];
  if (ModelDelta.is(event)) return [event.data.text];
  if (ModelCompleted.is(event)) {
    const { sources } = providerUseOf(event.data.content);
    return [...event.data.content.map(gistOfPart), sources && `[${count(sources.length, 'source')}]`];
  }
  if (ToolStarted.is(event)) return [event.data.tool, event.data.args];
  if (ToolCompleted.is(event)) {
    const { tool, reused, error, result } = event.data;
    return [tool, reused && `[not run: "${reused.key}" was already done]`, error?.message ?? result];
  }
  if (RequestOpened.is(event)) {
    const { id, kind, tool, args, message } = event.data;
    return [id, kind, tool, kind === 'code_changed' ? message : args];
  }
  const { key: _key, ...rest } = event.data;
  return Object.keys(rest).length > 0 ? [rest] : [];
}
