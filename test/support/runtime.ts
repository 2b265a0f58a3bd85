import { createRuntime, type Event, type RuntimeOptions, type Session } from 'perdure';
import { onTestFinished } from 'vitest';
import { sqliteDb } from './stores.js';

/** A runtime that is closed when the test ends, on a new SQLite store unless `db` is given. */
export async function openRuntime(options: RuntimeOptions = {}) {
  const runtime = await createRuntime({ ...options, db: options.db ?? sqliteDb() });
  onTestFinished(() => runtime.close({ graceSeconds: 0 }));
  return runtime;
}

/** The session's log so far, or only its events of one type. */
export async function eventsOf(session: Session, type?: string) {
  const events: Event[] = [];
  for await (const event of session.events()) if (type === undefined || event.type === type) events.push(event);
  return events;
}

/** Waits for the first event of a type. */
export async function eventOf(session: Session, type: string, after = 0) {
  for await (const event of session.events({ after, follow: true })) if (event.type === type) return event;
  throw new Error(`The log ended without "${type}".`);
}

/** A promise with its `resolve`, for holding a tool or a model at a known point. */
export function latch<Value = void>() {
  let open: (value: Value) => void = () => {};
  const opened = new Promise<Value>((resolve) => {
    open = resolve;
  });
  return { opened, open };
}
