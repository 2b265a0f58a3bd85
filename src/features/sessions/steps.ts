import { ConversationFold } from '../../conversation/fold.js';
import type { CallItem } from '../../conversation/items.js';
import { providerUseOf } from '../../conversation/provider-use.js';
import type { Event } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import type { Step } from './api.js';

/** A log's model replies, each with the calls that it made and what they gave. A judge's reply is no step. */
export async function stepsOf(events: AsyncIterable<Event>): Promise<Step[]> {
  const fold = new ConversationFold();
  const steps: (Omit<Step, 'calls'> & { calls: CallItem[] })[] = [];
  for await (const event of events) {
    const change = fold.apply(event);
    if (change?.kind !== 'reply_completed' || change.reply.purpose === 'guardrail') continue;
    const { text, calls } = change.reply;
    const { content, usage } = change.completion;
    steps.push({
      turn: fold.turn,
      seq: event.seq,
      text,
      calls,
      ...providerUseOf(content),
      usage: addUsage(noUsage(), usage),
    });
  }
  return steps.map((step) => ({ ...step, calls: step.calls.map(stepCallOf) }));
}

function stepCallOf({ tool, args, outcome, voided }: CallItem): Step['calls'][number] {
  if (!outcome || voided) return { tool, args };
  const { result, error, reused } = outcome;
  return { tool, args, ...(error ? { error } : { result }), ...(reused && { reused }) };
}
