import type { Answer, Event } from '../kernel/events.js';
import type {
  Checkpoint,
  EventsOptions,
  ForkOptions,
  SendOptions,
  Session,
  SessionState,
  Step,
} from '../runtime/api.js';
import { PerdureError } from './error.js';
import { follow } from './follow.js';
import { type Http, randomId, segment } from './http.js';
import { checkSameLog, type Position } from './same-log.js';

// Shorter than proxies leave a silent request open.
const LONG_POLL_SECONDS = 20;
const OWN_ANSWER_WAIT_MS = 5000;

type EventsPage = { events: Event[]; next: number | null; createdAt?: number };

/** A session handle over HTTP. Each write carries an id or a position, so that sending it again changes nothing. */
export class RemoteSession implements Session {
  readonly id: string;
  readonly #http: Http;
  /** The last position that this handle gave in any way, and the last that it gave as an event. */
  #lastGiven: Position | undefined;
  #lastRead: Position | undefined;

  constructor(http: Http, id: string) {
    this.id = id;
    this.#http = http;
  }

  async state(): Promise<SessionState> {
    return this.#give(await this.#get(''));
  }

  async settled({ signal }: { signal?: AbortSignal } = {}): Promise<SessionState> {
    const http = this.#http;
    const options = { signal, query: { waitSeconds: Math.min(LONG_POLL_SECONDS, http.timeoutMs / 2000) } };
    // A long poll that is cut says nothing of whether the server was ever there, so that is asked first.
    await http.json('GET', this.#path(''), { signal });
    for (const backoff = http.backoff(); ; ) {
      backoff.connected();
      const poll = await http.json<{ settled: boolean; state: SessionState }>(
        'GET',
        this.#path('/settled'),
        options,
        backoff,
      );
      if (poll.settled) return this.#give(poll.state);
    }
  }

  async send(input: unknown, { id = randomId(), ...options }: SendOptions = {}): Promise<void> {
    await this.#post('/messages', { ...options, input: input ?? null, id });
  }

  async signal(topic: string, value?: unknown, { id = randomId() }: { id?: string } = {}): Promise<void> {
    await this.#post('/signals', { topic, value, id });
  }

  async cancel({ id = randomId(), by }: { id?: string; by?: string } = {}): Promise<void> {
    await this.#post('/cancel', { id, by });
  }

  async retry({ by }: { by?: string } = {}): Promise<void> {
    let inDoubt = false;
    try {
      await this.#post('/retry', { by }, () => {
        inDoubt = true;
      });
    } catch (error) {
      // This one's own earlier try may be why the turn is no longer failed.
      const taken = error instanceof PerdureError && error.code === 'conflict';
      if (!(taken && inDoubt && (await this.state()).status !== 'failed')) throw error;
    }
  }

  async answer(requestId: string, answer: Answer): Promise<void> {
    let inDoubt = false;
    try {
      await this.#post(`/requests/${segment(requestId)}`, answer, () => {
        inDoubt = true;
      });
    } catch (error) {
      // The answer that got there first may be this one's own earlier try.
      const taken = error instanceof PerdureError && error.code === 'conflict';
      if (!(taken && inDoubt && (await this.#wasAnswered(requestId, answer)))) throw error;
    }
  }

  async *events({ after = 0, createdAt, follow: following, signal }: EventsOptions = {}): AsyncGenerator<Event> {
    const known = [this.#lastGiven, this.#lastRead].find((position) => position?.seq === after);
    const from = { seq: after, createdAt: createdAt ?? known?.createdAt };
    const log = following
      ? follow(this.#http, { id: this.id, path: this.#path('/events') }, from, signal)
      : this.#pages(from, signal);
    for await (const { event, position } of log) {
      this.#lastRead = position;
      this.#lastGiven = position;
      yield event;
    }
  }

  async steps(): Promise<Step[]> {
    return (await this.#get<{ steps: Step[] }>('/steps')).steps;
  }

  async checkpoint(name: string, { at }: { at?: number } = {}): Promise<Checkpoint> {
    return this.#post('/checkpoints', { name, at: at ?? (await this.#latest()) });
  }

  async checkpoints(): Promise<Checkpoint[]> {
    return (await this.#get<{ checkpoints: Checkpoint[] }>('/checkpoints')).checkpoints;
  }

  async fork(options: ForkOptions = {}): Promise<Session> {
    const { id = `s-${randomId()}`, at = await this.#latest() } = options;
    await this.#post('/forks', { ...options, id, at });
    return new RemoteSession(this.#http, id);
  }

  async *#pages(from: Position, signal?: AbortSignal): AsyncGenerator<{ event: Event; position: Position }> {
    for (let start = from; !signal?.aborted; ) {
      const { events, next, createdAt }: EventsPage = await this.#get('/events', { after: start.seq });
      checkSameLog(this.id, start, createdAt);
      for (const event of events) yield { event, position: { seq: event.seq, createdAt } };
      if (next === null) return;
      start = { seq: next, createdAt };
    }
  }

  #give(state: SessionState): SessionState {
    this.#lastGiven = { seq: state.seq, createdAt: state.createdAt };
    return state;
  }

  /** "The latest" is fixed before the first try, since it may have moved by the second. */
  async #latest(): Promise<number> {
    return (await this.state()).seq;
  }

  async #wasAnswered(requestId: string, answer: Answer): Promise<boolean> {
    const gist = ({ decision, args, result, value, reason }: Record<string, unknown>): string =>
      JSON.stringify({ decision, args, result, value, reason });
    for await (const { type, data } of this.events({ follow: true, signal: AbortSignal.timeout(OWN_ANSWER_WAIT_MS) }))
      if (type === 'request.answered' && data.id === requestId) return gist(data) === gist(answer);
    return false;
  }

  #path(rest: string): string {
    return `/v1/sessions/${segment(this.id)}${rest}`;
  }

  async #get<Result>(rest: string, query?: object): Promise<Result> {
    return this.#http.json('GET', this.#path(rest), { query });
  }

  async #post<Result>(rest: string, body: object, onDoubt?: () => void): Promise<Result> {
    return this.#http.json('POST', this.#path(rest), { body, idempotent: true, onDoubt });
  }
}
