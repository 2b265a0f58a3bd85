import { never } from './clock.js';
import { WaitCompleted, WaitStarted } from './events.js';
import type { Json } from './json.js';
import { REDACTED, scrubText } from './keys.js';
import type { Scope } from './scope.js';

export type Received = { value: Json } | { timedOut: true };

/** Takes the next signal on `topic`, or waits for one until `timeoutMs` has passed. Without a topic it is a sleep. */
export async function receive(
  scope: Scope,
  key: string,
  given: string | undefined,
  timeoutMs: number | undefined,
): Promise<Received> {
  scope.useKey(key);
  const { mailbox, strands, lease } = scope;
  const entry = scope.entry(key);
  const deadline = timeoutMs === undefined ? undefined : lease.now() + Math.ceil(timeoutMs);
  const started = entry?.intent ?? scope.append(WaitStarted({ key, topic: given, until: deadline }));
  if (!started || !WaitStarted.is(started)) return never();
  const { until, topic } = started.data;
  // The recorded topic wins, but it may have had a secret removed, and so may that of mail from another session.
  const topics = topic === undefined ? [] : [topic, scrubText(scope.environment, topic)];
  if (given !== undefined && topic?.includes(REDACTED)) topics.push(given);

  // A signal that came in time wins, however late the worker is to look.
  const signal = () =>
    mailbox.list('signal').find(({ body, at }) => topics.includes(body.topic) && at <= (until ?? at));
  const fire = (): void => {
    const item = signal();
    if (item) mailbox.take(item);
    scope.append(WaitCompleted(item ? { key, value: item.body.value } : { key, timedOut: true }));
  };
  const outcome = await (entry?.outcome
    ? strands.deliver(entry.outcome)
    : strands.wait(key, {
        on: topic === undefined ? 'time' : 'outside',
        trigger: scope.passive ? undefined : { at: () => signal()?.at ?? until, fire },
      }));
  const value = WaitCompleted.is(outcome) ? outcome.data.value : undefined;
  return value === undefined ? { timedOut: true } : { value };
}
