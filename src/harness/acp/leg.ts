import type { RequestPermissionRequest, ToolCallUpdate } from '@agentclientprotocol/sdk';
import { z } from 'zod';
import {
  AcpConnected,
  asText,
  type HarnessTurn,
  type MessagePart,
  PerdureError,
  type StoredError,
  toJson,
} from '../adapter.js';
import { framed } from '../outside/input.js';
import { recap } from '../outside/recap.js';
import type { Assistant, Launch } from './assistant.js';
import { blocksOf } from './blocks.js';
import type { Choices } from './choices.js';
import type { Processes } from './processes.js';
import type { State, Updates } from './updates.js';

const AssistantCall = z.object({ name: z.string(), args: z.json() });
export type AssistantCall = z.infer<typeof AssistantCall>;

/** A leg is the stretch of a prompt turn up to its next permission prompt, or to its end. */
export const LegEnd = z.union([
  z.object({ stop: z.string() }),
  // With `unheard`, the process that asked the prompt before this one went without its answer.
  z.object({ call: AssistantCall, ticket: z.string(), unheard: z.boolean() }),
]);
type LegEnd = z.infer<typeof LegEnd>;

/** What came of a permission prompt. */
export interface Decision {
  call: AssistantCall;
  ticket: string;
  refusal: StoredError | undefined;
}

export interface Leg {
  key: string;
  turn: HarnessTurn<State>;
  updates: Updates;
  processes: Processes;
  launch(): Launch;
  choices: Choices;
  decision?: Decision;
}

// The calls that each process has announced. A permission prompt need only name one of them.
const announced = new WeakMap<Assistant, Map<string, ToolCallUpdate>>();

export async function runLeg(leg: Leg, signal: AbortSignal): Promise<LegEnd> {
  const { turn, processes, decision } = leg;
  const held = await processes.take(turn, decision?.ticket);
  const assistant = held ?? (await processes.start(turn, leg.launch()));
  signal.addEventListener('abort', () => void assistant.stop());
  try {
    signal.throwIfAborted();
    if (held) held.decide(!decision?.refusal);
    else await begin(leg, assistant, signal);
    const end = await listen(leg, assistant);
    signal.throwIfAborted();
    if ('call' in end)
      return { ...end, ticket: processes.hold(turn, assistant), unheard: !held && turn.state.cut !== leg.key };
    await assistant.stop();
    return end;
  } catch (error) {
    await assistant.stop();
    throw error;
  }
}

async function begin(leg: Leg, assistant: Assistant, signal: AbortSignal): Promise<void> {
  const { turn } = leg;
  const { acpSession: earlier, selectors, switchedTo } = turn.state;
  // A process that takes over in mid-turn goes on in the mode that the last one had reached.
  const choices = { ...leg.choices, mode: leg.choices.mode && (switchedTo ?? leg.choices.mode) };
  const opened = await assistant.open({ earlier, selectors, choices });
  const reloaded = opened.sessionId === earlier;
  // This may throw, and a new ACP session that was never given the recap must not be loaded by the next turn.
  const prompt = blocksOf(promptOf(leg, reloaded), opened.takes);
  turn.record(AcpConnected({ acpSession: opened.sessionId, reloaded, selectors: opened.selectors }));
  await turn.flush();
  signal.throwIfAborted();
  assistant.prompt(prompt);
}

/** The input, after whatever a new process must be told to make sense of it. */
function promptOf({ key, turn, decision }: Leg, reloaded: boolean): MessagePart[] {
  const cut = turn.state.cut === key;
  const verdict = decision?.refusal
    ? `It was refused: ${decision.refusal.message}`
    : 'It was approved, and has not run. Make exactly that call again.';
  const notes = [
    (cut || decision) &&
      'You were interrupted while working on the message below. Check what is done, and do the rest.',
    decision && !cut && `You had asked permission for ${asText(decision.call.args)}. ${verdict}`,
  ];
  const told = notes.map((note) => (note ? `${note}\n\n` : '')).join('');
  return framed((reloaded ? '' : recap(turn.history)) + told, turn.input);
}

async function listen({ updates }: Leg, assistant: Assistant): Promise<{ stop: string } | { call: AssistantCall }> {
  const calls = announced.get(assistant) ?? new Map<string, ToolCallUpdate>();
  announced.set(assistant, calls);
  for (;;) {
    const move = await assistant.next();
    if ('update' in move) {
      const { update } = move;
      if (update.sessionUpdate === 'tool_call' || update.sessionUpdate === 'tool_call_update')
        calls.set(update.toolCallId, merged(calls, update));
      updates.add(update);
      continue;
    }
    updates.flush();
    if ('stop' in move) return move;
    if ('refused' in move) throw new PerdureError('step_failed', `The assistant failed: ${move.refused}`);
    if ('died' in move) throw new PerdureError('outcome_unknown', `The assistant died in mid-turn. ${move.died}`);
    return { call: callOf(calls, move.permission) };
  }
}

/** In an update, a field that is null or missing keeps its value. */
function merged(calls: ReadonlyMap<string, ToolCallUpdate>, update: ToolCallUpdate): ToolCallUpdate {
  const given = Object.entries(update).filter(([, value]) => value !== null && value !== undefined);
  return { ...calls.get(update.toolCallId), ...Object.fromEntries(given), toolCallId: update.toolCallId };
}

function callOf(calls: ReadonlyMap<string, ToolCallUpdate>, { toolCall }: RequestPermissionRequest): AssistantCall {
  const { kind, title, rawInput: input, locations, content } = merged(calls, toolCall);
  return { name: kind ?? 'other', args: toJson({ title, input, locations, content }) ?? null };
}
