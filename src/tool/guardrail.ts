import type { Json } from '../kernel/json.js';
import type { ServedIfKnown } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import type { Reach, Stage } from './reach.js';
import type { Redaction } from './redact.js';

/** What a guardrail is asked about. */
export interface Subject extends ServedIfKnown {
  stage: Stage;
  /** A copy. For a call that failed, it is the error's message. */
  value: Json;
  /** Set at the `arguments` and `result` stages. */
  tool?: string;
  /** The result is an error. */
  failed?: boolean;
  sessionId: string;
  tenant: string;
  signal: AbortSignal;
}

/** Nothing, to allow; the value to use instead; or the reason to block, or to ask a person. */
export type Verdict = undefined | { rewrite: unknown; reason?: string } | { block: string } | { ask: string };

export interface Guardrail extends Reach {
  name: string;
  /** It may use the turn's verbs with any key that starts with `key`. Whatever else it awaits goes in `turn.work`. */
  check(subject: Subject, turn: Turn, key: string): Verdict | PromiseLike<Verdict>;
  /** Its reasons may repeat what it read, so the agent's model is not told them. */
  quotes?: boolean;
  /** What it removes. That is done at each way into the store too, since a verdict would come too late. */
  redaction?: Redaction;
}

export function redactionsOf(guardrails: readonly Pick<Guardrail, 'redaction'>[]): Redaction[] {
  return guardrails.flatMap(({ redaction }) => redaction ?? []);
}
