import { type EventType, eventTypesOf } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import type { StepEvents } from '../kernel/step-events.js';
import type { Stage } from './reach.js';

type CallIntent = {
  tool: string;
  args: Json;
  /** A person changed the arguments. */
  edited?: boolean;
  /** What was put right in the name and arguments that the model wrote, each in a sentence. */
  repairs?: string[];
  /** Its outcome is held for guardrails, so its attempts are `call.started` and `call.completed`. */
  held?: boolean;
};

type CallOutcome = {
  tool: string;
  /** The result is the JSON form of something else, such as a date, so the model sees it in quotes. */
  quoted?: boolean;
  /** The size of a result that was stored cut. */
  cutFromBytes?: number;
  /** The result is the turn's output. */
  direct?: boolean;
  /** As in `tool.started`, for a call that has no such event. */
  repairs?: string[];
};

/** Readers are not given the `result` or `error` of a held call. What guardrails let through is in `tool.completed`. */
type Withheld = { withheld?: true };

/** A step that undoes another names that one's key. */
type Undoing = { undoes?: string };

/** A workflow's step passes the tool gate, so it has the fields of a call. A harness's step has only the kernel's. */
type OwnStepEvents = StepEvents<
  'step',
  Partial<CallIntent> & Undoing & { compensates?: boolean },
  Partial<CallOutcome> & Undoing
>;

export type Ruling = { action: 'allow' | 'rewrite' | 'block' | 'ask'; reason?: string; value?: Json };

/** A call that was refused has a `tool.completed` and no `tool.started`. */
export interface ToolEvents
  extends StepEvents<'tool', CallIntent, CallOutcome>,
    StepEvents<'call', CallIntent & Withheld, CallOutcome & Withheld>,
    OwnStepEvents {
  /** One guardrail's verdict. A rewritten `value` is withheld from readers, since a later guardrail may block it. */
  'guardrail.completed': Ruling & { key: string; guardrail: string; stage: Stage; tool?: string; withheld?: boolean };
}

const toolEvent = eventTypesOf<ToolEvents>();
// Without these annotations the compiler spells out the data's types, and imports them from the package's root.
export const ToolStarted: EventType<ToolEvents['tool.started']> = toolEvent('tool.started');
export const ToolCompleted: EventType<ToolEvents['tool.completed']> = toolEvent('tool.completed');
export const GuardrailCompleted = toolEvent('guardrail.completed');
