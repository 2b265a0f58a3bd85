import { createEvent, type Event, type InvocationContext } from '@google/adk';
import { isRecord, messageOf, type Outcome, reviveError, toJson } from '../adapter.js';
import { copyAs } from './content.js';
import { iterateAt, type Place } from './place.js';

/** Code that acts on the world without a tool, and reports in events. */
export interface Work {
  key: string;
  name: string;
  /** What a person is shown if it is in doubt. */
  input?: unknown;
  context: InvocationContext;
  events(): AsyncGenerator<Event>;
  /** What it has done besides yielding events, and how to do that again. */
  traces?(): unknown;
  retrace?(traces: unknown): void;
  /** Rejects if ADK stops waiting for it. */
  abandoned?: Promise<never>;
}

type Ran = { events: Partial<Event>[]; traces?: unknown } | { delegates: true };

/**
 * Runs `work` as a step, whose events a replay gets from the log. Work that starts a node, a model or a tool may have to
 * wait for a person, which a step cannot. Its step ends at that point, and it runs again in each replay.
 */
export async function* recorded(place: Place, work: Work): AsyncGenerator<Event> {
  const { turn, repeatable, credentials } = place.run;
  const { key, name, input, context } = work;
  const begun = deferred<undefined>();
  const ended = deferred<{ $ran: Ran }>();
  const act = (): Promise<unknown> => {
    begun.resolve(undefined);
    return Promise.race([ended.promise, ...(work.abandoned ? [work.abandoned] : [])]);
  };
  const effect = repeatable === true || repeatable.includes(name) ? 'idempotent' : 'unsafe';
  const step = turn.step(key, act, { effect, intent: { tool: name, args: credentials.redact(toJson(input)) } });

  const logged = await Promise.race([begun.promise, step]);
  if (logged) {
    const ran = readRan(logged, name);
    if ('delegates' in ran) return yield* iterateAt(place, work.events());
    work.retrace?.(ran.traces);
    for (const event of ran.events) yield createEvent({ ...event, invocationId: context.invocationId });
    return;
  }

  const events: Partial<Event>[] = [];
  const beforeCall = (): void => ended.resolve({ $ran: { delegates: true } });
  let finished = false;
  try {
    for await (const event of iterateAt({ ...place, beforeCall }, work.events())) {
      // The next node must get what a replay would give it, and its input may be logged.
      Object.assign(event, credentials.redact({ output: event.output, content: event.content }));
      if (!event.partial) events.push(loggableEvent(place, event));
      yield event;
    }
    finished = true;
  } catch (error) {
    ended.reject(loggableError(place, error));
    throw error;
  } finally {
    // Work that the worker's leaving has cut short stays in doubt.
    if (finished || !turn.signal.aborted) {
      ended.resolve({ $ran: { events, traces: credentials.redact(work.traces?.()) } });
      await step;
    }
  }
}

function readRan({ result, error }: Outcome, name: string): Ran {
  if (error) throw reviveError(error);
  if (isRecord(result) && '$ran' in result) return copyAs(result.$ran);
  // A person has said what the work gave.
  const content = typeof result === 'string' ? { role: 'model', parts: [{ text: result }] } : undefined;
  return { events: [{ author: name, output: result, content }] };
}

/** Without what must be new in each run. */
export function loggableEvent({ run: { credentials } }: Place, event: Event): Partial<Event> {
  const { id: _id, timestamp: _timestamp, invocationId: _invocationId, actions, ...rest } = event;
  const stateDelta = credentials.loggableState(actions.stateDelta ?? {});
  return copyAs(credentials.redact(toJson({ ...rest, actions: { ...actions, stateDelta } })));
}

/** A node's `retryConfig` knows an error by its name or by its class's, of which the log keeps one. */
function loggableError({ run: { credentials } }: Place, error: unknown): Error {
  const { name = 'Error', code } = Object(error);
  const message = credentials.redactText(messageOf(error));
  return Object.assign(new Error(message), { name: name === 'Error' ? Object(error).constructor.name : name, code });
}

function deferred<Value>(): { promise: Promise<Value>; resolve(value: Value): void; reject(error: unknown): void } {
  let resolve!: (value: Value) => void;
  let reject!: (error: unknown) => void;
  const promise = new Promise<Value>((...settlers) => {
    [resolve, reject] = settlers;
  });
  return { promise, resolve, reject };
}
