import { JUDGING } from '../../agent/events.js';
import { type Event, TurnRetried, TurnStarted } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import { ModelCompleted } from '../../model/events.js';
import { ToolCompleted, ToolStarted } from '../../tool/events.js';
import { providerUseOf } from '../../trace/provider-use.js';
import type { Step } from './api.js';

/** Folds a log into its model replies, each with the calls that it made and what they gave. */
export async function stepsOf(events: AsyncIterable<Event>): Promise<Step[]> {
  const steps: Step[] = [];
  const calls = new Map<string, Step['calls'][number]>();
  /** By the event that told of the failure. */
  const failed = new Map<number, Step['calls'][number] | undefined>();
  let turn = 0;
  for await (const event of events) {
    if (TurnStarted.is(event)) turn = event.data.turn;
    else if (TurnRetried.is(event)) for (const seq of event.data.voids) delete failed.get(seq)?.error;
    else if (ModelCompleted.is(event) && event.data.purpose !== JUDGING) {
      const { key, content, usage } = event.data;
      const made = content.filter((part) => part.type === 'call').map(({ tool, args }) => ({ tool, args }));
      for (const [index, call] of made.entries()) calls.set(`${key}.${index}`, call);
      const text = content.map((part) => (part.type === 'text' ? part.text : '')).join('');
      steps.push({
        turn,
        seq: event.seq,
        text,
        calls: made,
        ...providerUseOf(content),
        usage: addUsage(noUsage(), usage),
      });
    } else if (ToolStarted.is(event)) Object.assign(calls.get(event.data.key) ?? {}, { args: event.data.args });
    else if (ToolCompleted.is(event)) {
      const { key, result, error } = event.data;
      Object.assign(calls.get(key) ?? {}, error ? { error } : { result });
      if (error) failed.set(event.seq, calls.get(key));
    }
  }
  return steps;
}
