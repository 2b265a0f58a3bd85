import { sameJson } from '../kernel/json.js';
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

/** Whether the turn is going round in circles, and what to do about it. */
export function drift(
  { messages, turn }: Transcript,
  { nudgeAfter = 3, stopAfter = Math.max(5, nudgeAfter + 2) }: DriftOptions,
): 'nudge' | 'stop' | undefined {
  const latest = messages.length - 1;
  if (messages[latest]?.role !== 'tool') return undefined;
  // A step goes by the index of its results, which follow its reply. The turn's start stands for "none".
  const before = (step: number): number => {
    let index = step - 1;
    while (index > turn.start && messages[index]?.role !== 'tool') index -= 1;
    return index;
  };
  let most = 0;
  for (let period = 1, match = before(latest); period <= LONGEST_CYCLE; period++, match = before(match)) {
    let matches = 0;
    for (let a = latest, b = match; b > turn.start && matches < stopAfter * period; a = before(a), b = before(b)) {
      if (!sameParts(messages[a - 1], messages[b - 1]) || !sameParts(messages[a], messages[b])) break;
      matches += 1;
    }
    // Alternating between two steps is often honest work, so a cycle gets one more round than a single step.
    most = Math.max(most, matches / period + (period === 1 ? 1 : 0));
  }
  if (most >= stopAfter) return 'stop';
  return most === nudgeAfter && !turn.nudged ? 'nudge' : undefined;
}

function sameParts(a: Message | undefined, b: Message | undefined): boolean {
  return sameJson(essence(a), essence(b));
}

/** A message's calls or results, without their ids and without the text around them. */
function essence(message: Message | undefined): unknown[] {
  const found: unknown[] = [];
  if (message === undefined || typeof message.content === 'string') return found;
  for (const part of message.content) {
    if (part.type === 'tool-call') found.push(part.toolName, part.input);
    else if (part.type === 'tool-result') found.push(resultText(part));
  }
  return found;
}
