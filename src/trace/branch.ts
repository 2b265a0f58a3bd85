import { ConversationFold } from '../conversation/fold.js';
import type { Change } from '../conversation/items.js';
import type { StoredError } from '../kernel/errors.js';
import {
  ChildCompleted,
  type Event,
  SessionForked,
  TurnEnded,
  TurnResumed,
  TurnRetried,
  TurnStarted,
  type Usage,
} from '../kernel/events.js';
import { addUsage, noUsage } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';

/** One thing that happened, without the bookkeeping around it. */
export type Move = { seq: number } & (
  | { kind: 'input'; input: Json }
  | { kind: 'reply'; text: string }
  | { kind: 'call'; tool: string; args: Json; result?: Json; error?: StoredError; reused?: boolean }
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
  const fold = new ConversationFold();
  let lastTime: number | undefined;
  for await (const event of events) {
    const { usage } = event.data;
    const change = fold.apply(event);
    if (event.seq <= after) continue;

    branch.usage = addUsage(branch.usage, usage);
    const wakes = TurnStarted.is(event) || TurnResumed.is(event) || SessionForked.is(event);
    if (!wakes) branch.runningMs += event.time - (lastTime ?? event.time);
    lastTime = TurnEnded.is(event) ? undefined : event.time;
    // A failure that was retried decided nothing, though what it cost still counts.
    if (TurnRetried.is(event)) branch.moves = branch.moves.filter(({ seq }) => !event.data.voids.includes(seq));
    const move = moveOf(event, change);
    if (move) branch.moves.push(move);
  }
  return branch;
}

function moveOf(event: Event, change: Change | undefined): Move | undefined {
  const { seq } = event;
  if (TurnRetried.is(event))
    return { seq, kind: 'decision', request: `turn ${event.data.turn}`, decision: 'retry', by: event.data.by };
  if (ChildCompleted.is(event)) {
    const { sessionId, status, output } = event.data;
    return { seq, kind: 'child', sessionId, status, output };
  }
  switch (change?.kind) {
    case 'input':
      return { seq, kind: 'input', input: change.input.value };
    case 'reply_completed':
      return change.reply.text === '' ? undefined : { seq, kind: 'reply', text: change.reply.text };
    case 'call_completed': {
      const { call } = change;
      const { tool = call.key, result, error, reused } = change.outcome;
      // A step is code, and has no arguments by which two runs could be compared.
      const args = call.kind === 'step' ? null : (toJson(call.args) ?? null);
      return { seq, kind: 'call', tool, args, result, error, ...(reused && { reused: true }) };
    }
    case 'request_answered': {
      const { id, decision, by } = change.answer;
      return { seq, kind: 'decision', request: id, decision, by };
    }
    case 'turn_ended':
      return { seq, kind: 'end', status: change.ending.status, output: change.ending.output };
    default:
      return undefined;
  }
}
