import type { Purpose } from '../conversation/purpose.js';
import type { StoredError } from '../kernel/errors.js';
import { eventTypesOf, type Fields, type Usage } from '../kernel/events.js';
import type { Entry } from '../kernel/journal.js';
import type { Reply } from './types.js';

/** What a harness may say about a call, on each of its events. */
export type CallLabels = {
  /** Why it was made, if not as an ordinary step. */
  purpose?: Purpose;
  /** The model role that it was made in. */
  role?: string;
  /** The agent that made it, if the conversation was handed off. */
  agent?: string;
  /** The name and version of the prompt that its instructions came from. */
  prompt?: string;
  promptVersion?: number;
  /** Guardrails have yet to pass its text, so readers of the log are not given that. */
  withheld?: true;
};

export type AttemptFields = CallLabels & { key: string; attempt: number; model: string };

export type ModelCompletion = AttemptFields &
  Omit<Reply, 'usage'> & { usage: Usage; estimated?: boolean; memo?: Fields };

export interface ModelEvents {
  /** `estimate` is what the attempt is charged if its real usage never arrives. */
  'model.started': AttemptFields & { estimate: Usage };
  /** Streamed text. A reader discards an attempt's text when that attempt fails. */
  'model.delta': {
    key: string;
    attempt: number;
    text: string;
    /** How much an outside agent has said so far, counted before any secret was taken out. */
    chars?: number;
  };
  /**
   * Streamed reasoning or, with `call`, the JSON arguments of the reply's call at that place. Only a chat logs these.
   * They are discarded as text is.
   */
  'model.draft': { key: string; attempt: number; text: string; call?: number; tool?: string };
  'model.completed': ModelCompletion;
  /** One attempt failed. `final` ends the call; otherwise `next` says what follows. */
  'model.failed': Partial<AttemptFields> & {
    key: string;
    error: StoredError;
    usage?: Usage;
    estimated?: boolean;
    next?: 'retry' | 'fallback';
    retryInMs?: number;
    /** Why this retry uses up no attempt: the provider asked for a wait, or the budget left the reply too little room. */
    spared?: 'rate_limit' | 'budget';
    /** Every model of the call is down, so the session is held, until this time at the latest. */
    heldUntil?: number;
    final?: boolean;
  };
}

const modelEvent = eventTypesOf<ModelEvents>();
export const ModelStarted = modelEvent('model.started');
export const ModelDelta = modelEvent('model.delta');
export const ModelDraft = modelEvent('model.draft');
export const ModelCompleted = modelEvent('model.completed');
export const ModelFailed = modelEvent('model.failed');

/** A model attempt that was cut off may have been paid for, so it is charged its estimate. */
export function costOfCutAttempt({ intent }: Entry): Fields | undefined {
  if (!intent || !ModelStarted.is(intent)) return undefined;
  const { estimate, model, role, prompt, promptVersion } = intent.data;
  return { model, role, prompt, promptVersion, usage: estimate, estimated: true };
}
