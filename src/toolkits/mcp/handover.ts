import { setTimeout as delay } from 'node:timers/promises';
import { PerdureError, reviveError, type StoredError, storeError } from '../../kernel/errors.js';
import { type Database, pairKey } from '../../store/database.js';
import { Records } from '../../store/records.js';
import type { ToolCall } from '../../tool/tool.js';
import type { Reply } from './questions.js';

/** The record by which the worker that has a session talks to the one that holds its open call. It lasts while they do. */
type Note<Next> = { reply?: Reply; beat?: number; next?: Next; error?: StoredError };

const KIND = 'mcp-call';
export const LOOK_MS = 200;
const BEAT_MS = 1000;
/** A holder that is silent for this long has gone. It gets longer once it has shown that it is there. */
const FIRST_SILENCE_MS = 3000;
const SILENCE_MS = 15_000;

/** The key starts with the session's internal id, as those of its other records do. */
export function noteKey({ turn }: ToolCall, questionId: string): string {
  return pairKey(turn.session.uid, questionId);
}

/** Leaves a reply for whichever worker holds the call, and gives what followed there. Undefined if none showed up. */
export async function handOver<Next>(call: ToolCall, questionId: string, reply: Reply): Promise<Next | undefined> {
  const { database, tenant, signal } = call;
  const notes = new Records<Note<Next>>(database, KIND);
  const key = noteKey(call, questionId);
  let last: Note<Next> | undefined;
  try {
    await notes.put(tenant, key, { reply });
    for (let until = Date.now() + FIRST_SILENCE_MS; Date.now() < until && !last?.next && !last?.error; ) {
      await delay(LOOK_MS / 2, null, { signal });
      const note = await notes.get(tenant, key);
      if (note?.beat !== last?.beat) until = Date.now() + SILENCE_MS;
      last = note;
    }
  } catch (cause) {
    throw new PerdureError('outcome_unknown', 'The worker that holds the call could not be heard.', { cause });
  } finally {
    await notes.delete(tenant, key).catch(() => {});
  }
  if (last?.error) throw reviveError(last.error);
  return last?.next;
}

/** The replies that wait for a holder, by the key of their note. */
export async function repliesIn(database: Database): Promise<[key: string, reply: Reply][]> {
  const notes = await new Records<Note<unknown>>(database, KIND).all();
  return notes.flatMap(({ key, value: { reply } }): [string, Reply][] => (reply ? [[key, reply]] : []));
}

/** The holder's side. The signal of `work` aborts if the other worker stops listening, as after a cancel. */
export async function reportOn<Next>(
  call: ToolCall,
  questionId: string,
  work: (signal: AbortSignal) => Promise<Next>,
): Promise<void> {
  const { database, tenant, turn } = call;
  const key = noteKey(call, questionId);
  const unheard = new AbortController();
  const write = (note: Note<Next>): Promise<void> =>
    database
      .transaction(async (sql) => {
        const notes = new Records<Note<Next>>(sql, KIND);
        const found = await notes.lock(database.dialect, tenant, key);
        if (!found) unheard.abort(new Error('The session no longer waits for the call.'));
        else if (!found.next && !found.error)
          await notes.put(tenant, key, JSON.parse(turn.parts.scrub(JSON.stringify(note))));
      })
      // The other worker takes a silence for a call in doubt.
      .catch(() => {});
  const beat = (): void => void write({ beat: Date.now() });
  const timer = setInterval(beat, BEAT_MS).unref();
  beat();
  const ending = await work(unheard.signal).then(
    (next) => ({ next }),
    (error) => ({ error: storeError(error, 'tool_failed') }),
  );
  clearInterval(timer);
  await write(ending);
}
