import { randomUUID } from 'node:crypto';
import pg from 'pg';
import { backoffMs, pause, systemClock } from '../../kernel/clock.js';
import type { Hint } from '../../kernel/store.js';
import { isPooled } from './plans.js';
import { DEFAULT_SCHEMA } from './url.js';

// The limit is 8,000 bytes.
const LONGEST_PAYLOAD = 7900;
const LEAST_GAP_MS = 5;
// No worker waits to hear that a log has grown, so under load that news is gathered for longer.
const GROWTH_GAP_MS = 25;
const LISTS = ['grown', 'rested', 'mailed'] as const;

/** Stores in one database do not hear each other. */
export function channelOf(schema: string): string {
  return schema === DEFAULT_SCHEMA ? DEFAULT_SCHEMA : `perdure_${schema}`;
}

/**
 * Sends this process's hints, merged so that at most one is under way. They go outside the commit, since a transaction
 * that notifies holds a server-wide lock through its fsync.
 */
export class HintSender {
  /** Marks this sender's payloads, so that its own listener can pass over them. */
  readonly id = randomUUID().slice(0, 8);
  readonly #notify: (payload: string) => Promise<unknown>;
  #pending: Hint[] = [];
  #sending: Promise<void> | undefined;

  constructor(notify: (payload: string) => Promise<unknown>) {
    this.#notify = notify;
  }

  send(hint: Hint): void {
    if (!isUrgent(hint) && hint.grown?.length === 0) return;
    this.#pending.push(hint);
    this.#sending ??= this.#drain();
  }

  async idle(): Promise<void> {
    await this.#sending;
  }

  async #drain(): Promise<void> {
    while (this.#pending.length > 0) {
      const payload = `${this.id} ${encode(this.#pending.splice(0))}`;
      // The poll finds whatever a lost hint would have told.
      await this.#notify(payload).catch(() => {});
      for (let waitedMs = LEAST_GAP_MS; waitedMs <= GROWTH_GAP_MS; waitedMs += LEAST_GAP_MS) {
        await pause(systemClock, LEAST_GAP_MS);
        if (this.#pending.length === 0 || this.#pending.some(isUrgent)) break;
      }
    }
    this.#sending = undefined;
  }
}

function isUrgent({ due, rested, mailed }: Hint): boolean {
  return due || rested?.length !== 0 || mailed?.length !== 0;
}

/** A list that does not fit is left out, which means "any". */
function encode(hints: readonly Hint[]): string {
  const merged: Hint = { due: hints.some(({ due }) => due) };
  for (const list of LISTS.toReversed()) {
    if (hints.some((hint) => !hint[list])) continue;
    merged[list] = [...new Set(hints.flatMap((hint) => hint[list] ?? []))];
    if (Buffer.byteLength(JSON.stringify(merged)) > LONGEST_PAYLOAD) merged[list] = undefined;
  }
  return JSON.stringify(merged);
}

/** Anyone may notify, so what cannot be read counts as "anything may have changed". */
function decode(payload: string): Hint {
  try {
    const given = JSON.parse(payload.slice(payload.indexOf(' ')));
    const hint: Hint = { due: given.due !== false };
    for (const list of LISTS) if (Array.isArray(given[list])) hint[list] = given[list].map(String);
    return hint;
  } catch {
    return { due: true };
  }
}

/** Hears other processes' hints on a connection of its own, which it makes again whenever it drops. */
export function listen(
  config: pg.ClientConfig,
  channel: string,
  ownId: string,
  listener: (hint: Hint) => void,
): () => void {
  let client: pg.Client | undefined;
  let timer: NodeJS.Timeout | undefined;
  let failures = 0;

  const hangUp = (): void => {
    const last = client;
    client = undefined;
    last?.end().catch(() => {});
    last?.connection.stream.destroy();
  };
  const connect = async (): Promise<void> => {
    let mine: pg.Client | undefined;
    const retry = (): void => {
      if (client !== mine) return;
      hangUp();
      timer = setTimeout(connect, backoffMs(systemClock, ++failures, 50, 5000));
    };
    try {
      client = mine = new pg.Client(config);
      mine.on('error', retry).on('notification', ({ payload = '' }) => {
        if (!payload.startsWith(ownId)) listener(decode(payload));
      });
      await mine.connect();
      if (await isPooled(mine)) return hangUp();
      await mine.query(`listen ${channel}`);
      failures = 0;
      // Whatever was sent before now was missed.
      listener({ due: true });
    } catch {
      retry();
    }
  };

  // A short command is over before this, and saves the connection.
  timer = setTimeout(connect, 20);
  return () => {
    clearTimeout(timer);
    hangUp();
  };
}
