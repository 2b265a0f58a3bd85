import { canonical } from '../kernel/json.js';
import type { Message } from '../model/types.js';
import { resultText } from './results.js';
import type { Transcript } from './state.js';

/** How often the same step, with the same results, may come in a row. */
export interface DriftOptions {
  /** Default 3. */
  nudgeAfter?: number;
  /** Default 5. */
  stopAfter?: number;
}

export const NUDGE =
  'You have made the same calls several times and got the same results. Repeating them will not help. Try another approach, or give your final answer.';

const LONGEST_CYCLE = 3;

type Step = { reply: Message; results: Message };

const signatures = new WeakMap<Message, string>();

/** Whether the turn is going round in circles, and what to do about it. */
export function drift(
  { messages, turn }: Transcript,
  { nudgeAfter = 3, stopAfter = Math.max(5, nudgeAfter + 2) }: DriftOptions,
): 'nudge' | 'stop' | undefined {
  if (messages.at(-1)?.role !== 'tool') return undefined;
  const steps: Step[] = [];
  for (let index = messages.length - 1; index > turn.start && steps.length < (stopAfter + 1) * LONGEST_CYCLE; index--) {
    const [reply, results] = [messages[index - 1], messages[index]];
    if (reply && results?.role === 'tool') steps.push({ reply, results });
  }
  let most = 0;
  for (let period = 1; period <= LONGEST_CYCLE; period++) {
    let matches = 0;
    while (same(steps[matches], steps[matches + period])) matches += 1;
    // Alternating between two steps is often honest work, so a cycle gets one more round than a single step.
    most = Math.max(most, matches / period + (period === 1 ? 1 : 0));
  }
  if (most >= stopAfter) return 'stop';
  return most === nudgeAfter && !turn.nudged ? 'nudge' : undefined;
}

function same(a: Step | undefined, b: Step | undefined): boolean {
  return (
    a !== undefined &&
    b !== undefined &&
    signature(a.reply) === signature(b.reply) &&
    signature(a.results) === signature(b.results)
  );
}

/** A message's calls or results, without their ids and without the text around them. */
function signature(message: Message): string {
  let known = signatures.get(message);
  if (known === undefined) {
    const parts = typeof message.content === 'string' ? [] : message.content;
    known = canonical(
      parts.flatMap((part) =>
        part.type === 'tool-call' ? [part.toolName, part.input] : part.type === 'tool-result' ? resultText(part) : [],
      ),
    );
    signatures.set(message, known);
  }
  return known;
}
