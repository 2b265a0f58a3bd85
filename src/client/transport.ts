import type { AuditFilter } from '../features/audit/api.js';
import type { EventsOptions, SessionState } from '../features/sessions/api.js';
import type { CallOptions, LogPosition, Route, Transport } from '../handles/transport.js';
import type { Event } from '../kernel/events.js';
import type { AuditEntry } from '../trace/audit.js';
import { textOf } from './download.js';
import { follow } from './follow.js';
import { type Http, randomId, segment, withQuery } from './http.js';
import { checkSameLog } from './same-log.js';

// Shorter than proxies leave a silent request open.
const LONG_POLL_SECONDS = 20;

/** For these routes the client of 0.1.0 sent only these fields, so programs may pass objects that have more. */
const ONLY_FIELDS: Partial<Record<Route, readonly string[]>> = {
  'POST /v1/sessions/:id/signals': ['topic', 'value', 'id'],
  'POST /v1/sessions/:id/cancel': ['id', 'by'],
  'POST /v1/sessions/:id/retry': ['by'],
  'POST /v1/sessions/:id/checkpoints': ['name', 'at'],
  'POST /v1/import': ['agent', 'id', 'by'],
  'POST /v1/memories/recall': ['scope', 'query', 'limit', 'tokens'],
};

type EventsPage = { events: Event[]; next: number | null; createdAt?: number };

/** Reaches a server's operations over HTTP. Input goes as it is given, so that the server refuses a misspelt option. */
export class HttpTransport implements Transport {
  readonly repeats = true;
  readonly #http: Http;

  constructor(http: Http) {
    this.#http = http;
  }

  readonly call: Transport['call'] = (route, params, input, options) => this.#send(route, params, input, true, options);

  readonly callOnce: Transport['callOnce'] = (route, params, input, options) =>
    this.#send(route, params, input, false, options);

  freshId(prefix = '', chars?: number): string {
    return prefix + randomId().slice(0, chars);
  }

  async settled(id: string, { signal }: { signal?: AbortSignal }): Promise<SessionState> {
    const http = this.#http;
    const options = { signal, query: { waitSeconds: Math.min(LONG_POLL_SECONDS, http.timeoutMs / 2000) } };
    // A long poll that is cut says nothing of whether the server was ever there, so that is asked first.
    await this.call('GET /v1/sessions/:id', { id }, undefined, { signal });
    for (const backoff = http.backoff(); ; ) {
      backoff.connected();
      const path = `/v1/sessions/${segment(id)}/settled`;
      const poll = await http.json<{ settled: boolean; state: SessionState }>('GET', path, options, backoff);
      if (poll.settled) return poll.state;
    }
  }

  async *events(id: string, options: EventsOptions): AsyncGenerator<{ event: Event; position: LogPosition }> {
    const { signal } = options;
    const path = `/v1/sessions/${segment(id)}/events`;
    let start: LogPosition = { seq: options.after ?? 0, createdAt: options.createdAt };
    if (options.follow) return yield* follow(this.#http, { id, path }, start, signal);
    while (!signal?.aborted) {
      const { events, next, createdAt }: EventsPage = await this.#http.json('GET', path, {
        query: { after: start.seq },
      });
      checkSameLog(id, start, createdAt);
      for (const event of events) yield { event, position: { seq: event.seq, createdAt } };
      if (next === null) return;
      start = { seq: next, createdAt };
    }
  }

  async *auditEntries(filter: AuditFilter): AsyncGenerator<AuditEntry> {
    let rest = '';
    for await (const piece of textOf(this.#http, withQuery('/v1/audit', filter))) {
      const lines = piece.split('\n');
      lines[0] = rest + lines[0];
      rest = lines.pop() ?? '';
      for (const line of lines) yield JSON.parse(line);
    }
  }

  async #send<Result>(
    route: Route,
    params: Record<string, string>,
    given: object | undefined,
    idempotent: boolean,
    { content, ...options }: CallOptions = {},
  ): Promise<Result> {
    const [method = '', pattern = ''] = route.split(' ');
    const path = pattern.replace(/:(\w+)/g, (_, name) => segment(params[name] as string));
    const only = ONLY_FIELDS[route];
    const input = only ? Object.fromEntries(only.map((field) => [field, Object(given)[field]])) : given;
    if (content !== undefined) {
      // An upload takes as long as it takes, so it has no timeout.
      const body = typeof content === 'string' ? content : new Uint8Array(content as Uint8Array);
      return JSON.parse(await (await this.#http.send(withQuery(path, input), { method, body })).text());
    }
    const sent = method === 'GET' || method === 'DELETE' ? { query: input } : { body: input ?? {} };
    return this.#http.json(method, path, { ...options, ...sent, idempotent });
  }
}
