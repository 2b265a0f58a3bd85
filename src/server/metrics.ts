import { holdsOf } from '../features/holds/holds.js';
import type { HoldReason } from '../kernel/events.js';
import type { Claimed } from '../kernel/store.js';
import type { Core } from '../runtime/core.js';
import { type Backlog, backlogOf } from '../store/sessions/backlog.js';

const BUCKET_SECONDS = [0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60];
// The route needs no key, so it must not be a way to load the store.
const BACKLOG_FRESH_MS = 1000;

type Reading = Backlog & { held: Record<HoldReason, number> };

/** What follows a metric's name on its line, and the value. */
type Sample = readonly [suffix: string, value: number];

class Histogram {
  readonly #buckets = [...BUCKET_SECONDS, Number.POSITIVE_INFINITY].map((bound) => ({ bound, count: 0 }));
  #sum = 0;
  #count = 0;

  observe(seconds: number): void {
    for (const bucket of this.#buckets) if (seconds <= bucket.bound) bucket.count += 1;
    this.#sum += seconds;
    this.#count += 1;
  }

  samples(): Sample[] {
    const buckets = this.#buckets.map(
      ({ bound, count }): Sample => [`_bucket{le="${Number.isFinite(bound) ? bound : '+Inf'}"}`, count],
    );
    return [...buckets, ['_sum', this.#sum], ['_count', this.#count]];
  }
}

/** This process's figures, as Prometheus text. Labels come from the route table alone, never from a tenant or a request. */
export class Metrics {
  readonly #core: Core;
  readonly #wakeDelay = new Histogram();
  readonly #responseTime = new Histogram();
  readonly #requests = new Map<string, number>();
  #takeovers = 0;
  #backlog: { reading: Promise<Reading | undefined>; readAt: number } | undefined;

  constructor(core: Core) {
    this.#core = core;
    core.claimListeners.add(({ takeover }: Claimed, delayMs) => {
      this.#wakeDelay.observe(Math.max(0, delayMs) / 1000);
      if (takeover) this.#takeovers += 1;
    });
  }

  /** `route` is a method and a path from the table. */
  countRequest(route: string, status: number, ms: number): void {
    const labels = `{route=${JSON.stringify(route)},status="${status}"}`;
    this.#requests.set(labels, (this.#requests.get(labels) ?? 0) + 1);
    this.#responseTime.observe(ms / 1000);
  }

  async render(openStreams: number): Promise<string> {
    const backlog = await this.#readBacklog();
    const held = Object.entries(backlog?.held ?? {}).map(([reason, count]): Sample => [`{reason="${reason}"}`, count]);
    const active = this.#core.worker?.active ?? 0;
    return [
      gauge('perdure_store_up', 'Whether the store answered, and has room.', backlog && !this.#core.store.full ? 1 : 0),
      gauge('perdure_queue_depth', 'Sessions that are due and unclaimed, in the whole store.', backlog?.depth),
      gauge('perdure_queue_oldest_seconds', 'How long the oldest has been due.', backlog && backlog.oldestMs / 1000),
      family('perdure_held_sessions', 'gauge', 'Sessions that are held, in the whole store.', held),
      gauge('perdure_active_sessions', "Sessions on this process's worker.", active),
      gauge('perdure_open_streams', 'Event streams and long polls.', openStreams),
      gauge('process_resident_memory_bytes', 'Resident memory.', process.memoryUsage.rss()),
      family('perdure_wake_delay_seconds', 'histogram', 'From coming due to being claimed.', this.#wakeDelay.samples()),
      family('perdure_lease_takeovers_total', 'counter', 'Sessions taken from a silent worker.', [
        ['', this.#takeovers],
      ]),
      family('perdure_http_requests_total', 'counter', 'Requests by route and status.', [...this.#requests]),
      family('perdure_http_response_seconds', 'histogram', 'Time to the headers.', this.#responseTime.samples()),
    ].join('');
  }

  #readBacklog(): Promise<Reading | undefined> {
    const { store } = this.#core;
    const read = async (): Promise<Reading> => ({
      ...(await backlogOf(store.database)),
      held: await holdsOf(this.#core).counts(),
    });
    const now = performance.now();
    if (!this.#backlog || now - this.#backlog.readAt > BACKLOG_FRESH_MS)
      this.#backlog = { reading: read().catch(() => undefined), readAt: now };
    return this.#backlog.reading;
  }
}

/** An unknown value is left out: a zero would tell an autoscaler that there is no work. */
function gauge(name: string, help: string, value: number | undefined): string {
  return family(name, 'gauge', help, value === undefined ? [] : [['', value]]);
}

function family(name: string, type: string, help: string, samples: readonly Sample[]): string {
  const lines = samples.map(([suffix, value]) => `${name}${suffix} ${value}\n`);
  return `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n${lines.join('')}`;
}
