import type { KnownType } from '../conversation/known-event.js';
import { type Event, TurnEnded, TurnResumed, TurnRetried, TurnStarted, type Usage } from '../kernel/events.js';
import { addUsage, noUsage } from '../kernel/journal.js';
import { parseEvent } from '../kernel/pages.js';
import type { EventRow } from '../kernel/store.js';
import { ModelCompleted } from '../model/events.js';
import type { Sql } from '../store/database.js';
import { ToolCompleted } from '../tool/events.js';
import { forReaders } from '../tool/withheld.js';
import type { PromptCall } from './api.js';

/** What one turn did under one version. */
export interface Use {
  sessionId: string;
  version: number;
  time: number;
  usage: Usage;
  calls: PromptCall[];
  /** Set if the turn has ended, and this was the last version that it used. */
  ending?: { completed: boolean; runningMs: number };
}

export interface UseFilter {
  tenant: string;
  name: string;
  version: number | undefined;
  since: number;
  until: number;
}

export const MOST_SESSIONS = 10_000;
const BATCH_SESSIONS = 50;
const READ_TYPES: KnownType[] = ['turn.ended', 'model.started', 'model.completed', 'model.failed', 'tool.completed'];

type Named = { uid: string; id: string };

/** Newest first, and one more than `MOST_SESSIONS` if there are more. The match on text only narrows the search. */
export function sessionsUsing(sql: Sql, { tenant, name, version, since, until }: UseFilter): Promise<Named[]> {
  return sql.all<Named>(
    `select uid, id from perdure.sessions where tenant = ? and updated_at >= ? and created_at < ? and exists (
       select 1 from perdure.events where events.uid = sessions.uid and type = 'model.started' and data like ?)
     order by created_at desc, uid desc limit ?`,
    [tenant, since, until, `%"prompt":"${name}","promptVersion":${version ?? ''}%`, MOST_SESSIONS + 1],
  );
}

/** Only sessions' own events are read, so what a fork inherits counts once. */
export async function* usesOf(sql: Sql, sessions: readonly Named[], filter: UseFilter): AsyncGenerator<Use> {
  const { name, version, since, until } = filter;
  for (let from = 0; from < sessions.length; from += BATCH_SESSIONS) {
    const folds = new Map(
      sessions.slice(from, from + BATCH_SESSIONS).map(({ uid, id }) => [uid, new UseFold(id, name)]),
    );
    const rows = await sql.all<EventRow & { uid: string }>(
      `select uid, seq, type, time, case when type in (?) then data else '{}' end as data
       from perdure.events where uid in (?) order by uid, seq`,
      [READ_TYPES, [...folds.keys()]],
    );
    for (const row of rows) folds.get(row.uid)?.add(forReaders(parseEvent(row)));
    for (const { uses } of folds.values())
      yield* uses.filter((use) => use.time >= since && use.time < until && use.version === (version ?? use.version));
  }
}

class UseFold {
  readonly uses: Use[] = [];
  readonly #sessionId: string;
  readonly #name: string;
  readonly #calls = new Map<string, PromptCall>();
  #use: Use | undefined;
  #runningMs = 0;
  #lastTime: number | undefined;

  constructor(sessionId: string, name: string) {
    this.#sessionId = sessionId;
    this.#name = name;
  }

  add(event: Event): void {
    const { time, data } = event;
    if (TurnStarted.is(event)) {
      this.#runningMs = 0;
      this.#use = undefined;
    } else if (TurnRetried.is(event)) delete this.#use?.ending;
    else if (!TurnResumed.is(event)) this.#runningMs += time - (this.#lastTime ?? time);
    this.#lastTime = time;
    if (data.prompt === this.#name && typeof data.promptVersion === 'number') this.#addCall(event, data.promptVersion);
    else if (ToolCompleted.is(event)) {
      const call = this.#calls.get(event.data.key);
      if (call) call.outcome = event.data.error?.code ?? (event.data.reused ? 'reused' : 'ok');
    } else if (TurnEnded.is(event) && this.#use) {
      this.#use.ending = { completed: event.data.status === 'completed', runningMs: this.#runningMs };
    }
  }

  #addCall(event: Event, version: number): void {
    const { seq, time } = event;
    const sessionId = this.#sessionId;
    if (this.#use?.version !== version) {
      this.#use = { sessionId, version, time, usage: noUsage(), calls: [] };
      this.uses.push(this.#use);
    }
    this.#use.usage = addUsage(this.#use.usage, event.data.usage);
    if (!ModelCompleted.is(event)) return;
    for (const [index, { tool, args }] of event.data.content.filter((part) => part.type === 'call').entries()) {
      const call = { version, sessionId, seq, time, tool, args, outcome: null };
      this.#calls.set(`${event.data.key}.${index}`, call);
      this.#use.calls.push(call);
    }
  }
}
