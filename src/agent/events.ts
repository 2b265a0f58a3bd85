import type { JSONSchema7 } from '@ai-sdk/provider';
import type { StoredError } from '../kernel/errors.js';
import { type Ending, eventTypesOf } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { Recalled } from '../memory/api.js';
import type { ToolDescription } from '../model/types.js';

export type NoteReason = 'repair' | 'drift';

/** From here on, the model sees `summary`, if there is one, in place of the first `drop` messages. */
export type Trim = {
  drop: number;
  summary?: string;
  /** No summary covers the messages that go, so the next one has to. */
  unsummarized?: true;
  /** How much stays of each result so far. */
  clipChars?: number;
  /** How much stays of each input, reply and call's arguments so far. */
  textChars?: number;
};

/** The `purpose` of a judge's model call, which is no part of the conversation. */
export const JUDGING = 'guardrail';

export interface AgentEvents {
  /** Something that the loop tells the model, as a user message. */
  'agent.noted': { reason: NoteReason; text: string };
  /** What model calls are given from here on. It is logged when it changes, not with each call. */
  'prompt.set': { digest: string; instructions?: string; tools: ToolDescription[]; outputSchema?: JSONSchema7 };
  'context.trimmed': Trim;
  /** What long-term memory held about the turn's input. */
  'memory.recalled': { scope: string; memories: Recalled[] };
  /** The turn's output is not the answer as the model wrote it. Each repair is a sentence for people who read the log. */
  'answer.repaired': { repairs: string[] };
  /** The turn's output has gone to its guardrails. `value` is how the turn would end, which readers are not given. */
  'screening.started': { key: string; value?: Ending; withheld: true };
  /** What guardrails made of an input or the output: `error` if it was blocked, and `value` if it was changed. */
  'screening.completed': { key: string; value?: Json; error?: StoredError };
}

const agentEvent = eventTypesOf<AgentEvents>();
export const AgentNoted = agentEvent('agent.noted');
export const PromptSet = agentEvent('prompt.set');
export const ContextTrimmed = agentEvent('context.trimmed');
export const MemoryRecalled = agentEvent('memory.recalled');
export const AnswerRepaired = agentEvent('answer.repaired');
export const ScreeningStarted = agentEvent('screening.started');
export const ScreeningCompleted = agentEvent('screening.completed');
