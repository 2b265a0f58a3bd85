// The adapters' events are declared here, and not beside each adapter, so that `KnownEvent` needs no framework's types.
import { eventTypesOf } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { StepEvents } from '../kernel/step-events.js';

/** A value that LangGraph has serialised: packed JSON, or bytes in base64. */
export type GraphValue = { json: Json } | { type: string; base64: string };
export type GraphAddress = { thread: string; namespace: string; id: string };
export type GraphSaved = GraphAddress & { parent?: string; checkpoint: GraphValue; metadata: GraphValue };
export type GraphWrite = { task: string; path: string; index: number; channel: string; value: GraphValue };

/** One item of a list, after the cell that holds the items before it. The first has -1 there. */
export type Cell = [before: number, item: Json];

/** An event of a Gemini job's stream, and how much text had come by its end. */
export type GeminiMark = { eventId: string; chars: number };

export type PythonRecord = { turn: number; value: Json };

/**
 * One write to an OpenAI agent's context. `sameAs` is another path to the very same object. With nothing but `path`, the
 * field was deleted.
 */
export type ContextChange = { path: string[]; value?: Json; lost?: true; sameAs?: string[] };

/** A `prompt` step is one leg of an ACP assistant's turn, and a `look` step one reading of a Gemini job. */
export interface HarnessEvents extends StepEvents<'prompt'>, StepEvents<'look'> {
  /** What the turn keeps for later turns. */
  'turn.kept': { value: Json };

  /** `values` has only the channels that changed. One that was emptied has no value. */
  'graph.checkpoint': GraphSaved & {
    values: { channel: string; version: string | number; value?: GraphValue }[];
    cells: Cell[];
  };
  'graph.writes': GraphAddress & { task: string; writes: GraphWrite[]; cells: Cell[] };
  'graph.cleared': { thread: string };
  /** A node that must not run twice unasked is running its own code. `node` is its namespace, which ends in its task. */
  'graph.node': { node: string };

  /** What the tool call with the key `call` wrote to the run's context. */
  'openai.context': { call: string; changes: ContextChange[] };
  /** Where a turn left the conversation. `history` is there if a handoff's filter has rewritten the earlier items. */
  'openai.ended': { agent: string; history?: Json; context?: ContextChange[] };

  'python.recorded': PythonRecord;
  /** A node's own code is about to run, or the node makes the call with the key `call`, or it has ended. */
  'python.node': { node: string; call?: string; ended?: true };

  /** `selectors` has the ids of the config options through which the mode and the model were chosen. */
  'acp.connected': { acpSession: string; reloaded: boolean; selectors?: { mode?: string; model?: string } };
  'acp.update': { update: Json };
  'acp.thought': { text: string };
  'acp.cost': { sessionUsd: number };

  'gemini.reached': GeminiMark;
  'gemini.worked': { step: string; text?: string };
  'gemini.polling': { reason: string };
  /** An image or another file that a job made, in base64. The output links to it by `filename`. */
  'gemini.file': { filename: string; mediaType: string; data: string };
}

const harnessEvent = eventTypesOf<HarnessEvents>();
export const TurnKept = harnessEvent('turn.kept');
export const GraphCheckpoint = harnessEvent('graph.checkpoint');
export const GraphWrites = harnessEvent('graph.writes');
export const GraphCleared = harnessEvent('graph.cleared');
export const GraphNode = harnessEvent('graph.node');
export const OpenAIContext = harnessEvent('openai.context');
export const OpenAIEnded = harnessEvent('openai.ended');
export const PythonRecorded = harnessEvent('python.recorded');
export const PythonNode = harnessEvent('python.node');
export const AcpConnected = harnessEvent('acp.connected');
export const AcpUpdated = harnessEvent('acp.update');
export const AcpThought = harnessEvent('acp.thought');
export const AcpCosted = harnessEvent('acp.cost');
export const GeminiReached = harnessEvent('gemini.reached');
export const GeminiWorked = harnessEvent('gemini.worked');
export const GeminiPolling = harnessEvent('gemini.polling');
export const GeminiFile = harnessEvent('gemini.file');
