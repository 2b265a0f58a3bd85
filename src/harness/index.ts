export type { Definition } from '../definition/definition.js';
export type { Duration } from '../kernel/duration.js';
export { PerdureError, type StoredError } from '../kernel/errors.js';
export {
  type Answer,
  type ChildResult,
  type Ending,
  type Event,
  type EventType,
  eventType,
  type NewEvent,
  type Usage,
} from '../kernel/events.js';
export type { Fold } from '../kernel/harness.js';
export type { Json } from '../kernel/json.js';
export type { Received } from '../kernel/receive.js';
export type { Question } from '../kernel/request.js';
export type { Effect, Outcome, Reconciled, StepCall } from '../kernel/step.js';
export type { Price } from '../model/types.js';
export { type AdapterOptions, type HarnessOptions, harness } from './harness.js';
export type { PastTurn } from './history.js';
export type { ForeignModelCall, ForeignReply, ModelAttempt, ModelRules, TokenCounts } from './model-call.js';
export type { ForeignToolCall, ToolRule } from './tool-call.js';
export { currentCall, type HarnessStepOptions, type HarnessTurn } from './turn.js';
