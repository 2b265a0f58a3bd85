import type { Fields } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { asText, canonical, toJson } from '../kernel/json.js';
import type { Outcome } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Call } from './call.js';
import { reaching } from './reach.js';
import { screenAndAsk } from './screen.js';
import { ToolAttempt } from './stored.js';

/**
 * A call whose result guardrails must see runs as a step of this kind, inside its `tool.started` and `tool.completed`.
 * However its outcome arrives, it is then safe in the log while they, or a person, decide.
 */
export const HELD = 'call';

export function heldKey(key: string): string {
  return `${key}${SUBKEY}held`;
}

/** The fields of `tool.completed` for a held outcome. `store` normalises a value that replaces it. */
export async function release(
  turn: Turn,
  { key, name, guardrails = [] }: Call,
  held: Outcome,
  store: (value: unknown) => Fields,
): Promise<Fields> {
  const { result, error, quoted, cutFromBytes, direct, settledBy, reused, note } = held;
  const value = error ? error.message : (toJson(result) ?? null);
  const screened = await screenAndAsk(turn, {
    key,
    guardrails: reaching(guardrails, 'result', name),
    stage: 'result',
    tool: name,
    value,
    failed: error && true,
  });
  if ('blocked' in screened) {
    const message = `The call ${error ? 'failed' : 'ran'}, but what it gave is withheld. ${screened.blocked}`;
    return { error: { code: 'guardrail', message }, settledBy, reused };
  }
  if (canonical(screened.value) === canonical(value))
    return { result, error, quoted, cutFromBytes, direct, settledBy, reused, note };
  const ending = error ? { error: { code: error.code, message: asText(screened.value) } } : { result: screened.value };
  return { ...store(new ToolAttempt(ending)), settledBy, reused, note };
}
