import type { StoredError } from '../kernel/errors.js';
import {
  ChildCompleted,
  type Event,
  MessageSteered,
  RequestAnswered,
  SessionForked,
  TurnEnded,
  TurnResumed,
  TurnRetried,
  TurnStarted,
  type Usage,
} from '../kernel/events.js';
import { addUsage, noUsage } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';
import { ModelCompleted } from '../model/events.js';
import { ToolCompleted } from '../tool/events.js';

/** One thing that happened, without the bookkeeping around it. */
export type Move = { seq: number } & (
  | { kind: 'input'; input: Json }
  | { kind: 'reply'; text: string }
  | { kind: 'call'; tool: string; args: Json; result?: Json; error?: StoredError }
  | { kind: 'decision'; request: string; decision: string; by?: string }
  | { kind: 'child'; sessionId: string; status: string; output?: Json }
  | { kind: 'end'; status: string; output?: Json }
);

/** What a log holds past some point. */
export interface Branch {
  moves: Move[];
  usage: Usage;
  /** Time spent on a worker. Waits and downtime do not count. */
  runningMs: number;
}

/** Folds the events past `after`. Those before are read too, since a call may be made before that point and end past it. */
export async function branchOf(events: AsyncIterable<Event>, after: number): Promise<Branch> {
  const branch: Branch = { moves: [], usage: noUsage(), runningMs: 0 };
  const args = new Map<unknown, unknown>();
  let lastTime: number | undefined;
  for await (const event of events) {
    const { usage } = event.data;
    if (ModelCompleted.is(event)) {
      const calls = event.data.content.filter((part) => part.type === 'call');
      for (const [index, call] of calls.entries()) args.set(`${event.data.key}.${index}`, call.args);
    } else if (event.type === 'tool.started') args.set(event.data.key, event.data.args);
    if (event.seq <= after) continue;

    branch.usage = addUsage(branch.usage, usage);
    const wakes = TurnStarted.is(event) || TurnResumed.is(event) || SessionForked.is(event);
    if (!wakes) branch.runningMs += event.time - (lastTime ?? event.time);
    lastTime = TurnEnded.is(event) ? undefined : event.time;
    // A failure that was retried decided nothing, though what it cost still counts.
    if (TurnRetried.is(event)) branch.moves = branch.moves.filter(({ seq }) => !event.data.voids.includes(seq));
    const move = moveOf(event, args);
    if (move) branch.moves.push(move);
  }
  return branch;
}

function moveOf(event: Event, args: ReadonlyMap<unknown, unknown>): Move | undefined {
  const { seq } = event;
  if (TurnStarted.is(event) || MessageSteered.is(event)) return { seq, kind: 'input', input: event.data.input };
  if (TurnEnded.is(event)) return { seq, kind: 'end', status: event.data.status, output: event.data.output };
  if (TurnRetried.is(event))
    return { seq, kind: 'decision', request: `turn ${event.data.turn}`, decision: 'retry', by: event.data.by };
  if (ModelCompleted.is(event)) {
    const text = event.data.content.map((part) => (part.type === 'text' ? part.text : '')).join('');
    return text === '' ? undefined : { seq, kind: 'reply', text };
  }
  if (RequestAnswered.is(event)) {
    const { id, decision, by } = event.data;
    return { seq, kind: 'decision', request: id, decision, by };
  }
  if (ChildCompleted.is(event)) {
    const { sessionId, status, output } = event.data;
    return { seq, kind: 'child', sessionId, status, output };
  }
  // A workflow's step ends with the same fields as a tool's call.
  const call = event.type === 'step.completed' ? { ...event, type: 'tool.completed' } : event;
  if (!ToolCompleted.is(call)) return undefined;
  const { key, tool = key, result, error } = call.data;
  return { seq, kind: 'call', tool, args: toJson(args.get(key)) ?? null, result, error };
}
