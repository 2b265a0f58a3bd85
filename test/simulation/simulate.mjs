// One seeded run: three workers and some users, through a storm of faults and then calm, checked against the promises.
import { createHash } from 'node:crypto';
import { LEASE_MS, Machine } from './machine.mjs';
import { chainHash, migrate, SqliteDatabase } from './product.mjs';
import { Timeline } from './timeline.mjs';
import { definitions } from './workload.mjs';

const STORM_MS = 1500;
const CALM_MS = 30_000;

export async function simulate(seed) {
  const timeline = new Timeline(seed);
  const clock = { now: () => timeline.now, timer: (ms, callback) => timeline.timer(ms, callback) };
  const run = new Run(timeline, new SqliteDatabase(':memory:', clock));
  try {
    await timeline.run(run.play(), STORM_MS + 2 * CALM_MS);
  } catch (error) {
    run.violation(error.stack);
  }
  for (const machine of run.machines) machine.kill();
  const log = await run.database.all(
    'select id, events.* from events join sessions using (uid) order by uid, events.seq',
  );
  await run.database.close();
  return {
    violations: run.violations,
    counts: run.counts,
    log,
    digest: createHash('sha256').update(JSON.stringify(log)).digest('hex'),
  };
}

class Run {
  machines = new Set();
  holders = new Map();
  effects = new Map();
  billUsd = 0;
  errorRate = 0;
  violations = [];
  counts = {};
  #workers = [];
  #acknowledged = [];
  #readers = [];
  #storm = true;
  #front;

  constructor(timeline, database) {
    this.timeline = timeline;
    this.database = database;
  }

  violation = (text) => void this.violations.push(text);

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  async play() {
    const { timeline } = this;
    await migrate(this.database);
    this.#front = (await this.#boot({ worker: false })).runtime;
    for (const slot of [0, 1, 2]) this.#workers[slot] = await this.#boot();
    const capUsd = timeline.pick([0.05, 0.12, 10]);
    await this.#front.budgets.set('shared', { usd: capUsd });
    await this.#front.start('idler', 'wait', { id: 'idler' });

    this.errorRate = timeline.pick([0, 0.01, 0.05]);
    const users = ['clerk', 'flow', timeline.pick(['clerk', 'flow'])].map((name, index) =>
      this.#use(name, `s${index}`),
    );
    void this.#attend();
    await Promise.all([this.#rage(), ...users]);
    this.errorRate = 0;
    this.#storm = false;
    await this.#waitForCalm();
    await this.#check(capUsd);
  }

  async #boot(options = { worker: { concurrency: 1 + this.timeline.upTo(3) } }) {
    for (;;) {
      const machine = new Machine(this);
      this.machines.add(machine);
      try {
        await machine.start({ ...options, agents: definitions(this, machine) });
        return machine;
      } catch (error) {
        if (error.code !== 'store_unavailable') throw error;
      }
    }
  }

  async #rage() {
    const { timeline } = this;
    for (const end = timeline.now + STORM_MS; timeline.now < end; ) {
      await timeline.sleep(timeline.upTo(300));
      const slot = timeline.upTo(2);
      const machine = this.#workers[slot];
      const fault = timeline.pick(['crashes', 'pauses', 'pauses', 'drains']);
      this.count(fault);
      if (fault === 'pauses') machine.freeze(timeline.upTo(3 * LEASE_MS));
      else {
        if (fault === 'crashes') machine.kill();
        else void machine.runtime.close({ graceSeconds: 0.02 }).then(() => machine.kill());
        this.#workers[slot] = await this.#boot();
      }
    }
  }

  /** As a careful client would: the same call again, until it is answered. Undefined if it is refused. */
  async #insist(call) {
    for (;;) {
      try {
        return { value: await call() };
      } catch (error) {
        if (['conflict', 'invalid_input'].includes(error.code)) return undefined;
        if (error.code !== 'store_unavailable') throw error;
      }
    }
  }

  async #use(name, id) {
    const { timeline } = this;
    const session = this.#front.session(id);
    await this.#insist(() => this.#front.start(name, `${id} first`, { id, budget: 'shared' }));
    this.#acknowledged.push({ id, input: `${id} first` });
    this.#read(id);
    for (let step = 0; step < 3; step++) {
      await timeline.sleep(timeline.upTo(STORM_MS / 3));
      const input = `${id} message ${step}`;
      const act = timeline.pick(['queue', 'queue', 'steer', 'interrupt', 'cancel', 'signal', 'fork']);
      if (act === 'cancel') await this.#insist(() => session.cancel());
      else if (act === 'signal') await this.#insist(() => session.signal('bell', step, { id: input }));
      else if (act === 'fork') {
        const { value: state } = await this.#insist(() => session.state());
        const options = {
          id: `${id}-${step}`,
          at: 1 + timeline.upTo(Math.max(0, state.seq - 1)),
          input: timeline.pick([undefined, 'anew']),
        };
        if (await this.#insist(() => session.fork(options))) this.count('forks');
      } else {
        await this.#insist(() => session.send(input, { id: input, mode: act }));
        this.#acknowledged.push({ id, input });
      }
    }
  }

  /** A person who answers what is asked, some time later. A doubt is never answered with a retry. */
  async #attend() {
    const decisions = { approval: ['approve', 'approve', 'deny'], in_doubt: ['done', 'failed'], budget: ['deny'] };
    for (;;) {
      await this.timeline.sleep(this.timeline.upTo(this.#storm ? 60 : 20));
      const { value: page } = await this.#insist(() => this.#front.requests());
      for (const { id, sessionId, kind } of page.items.filter((request) => request.kind !== 'question')) {
        const answer = { decision: this.timeline.pick(decisions[kind]) };
        this.count(`${kind} requests`);
        if (await this.#insist(() => this.#front.session(sessionId).answer(id, answer)))
          this.#acknowledged.push({ id: sessionId, request: id });
      }
    }
  }

  /** Follows a log, moving to another process every so often, whether or not the last one is still alive. */
  #read(id) {
    const seen = [];
    const follow = async (machine, signal) => {
      for await (const event of machine.runtime
        .session(id)
        .events({ after: seen.at(-1)?.seq ?? 0, follow: true, signal })) {
        if (!signal.aborted) seen.push(event);
      }
    };
    const roam = async () => {
      for (;;) {
        const connection = new AbortController();
        follow(this.timeline.pick(this.#workers), connection.signal).catch(
          (error) => error.code === 'store_unavailable' || this.violation(error.stack),
        );
        await this.timeline.sleep(this.timeline.upTo(400));
        connection.abort();
      }
    };
    this.#readers.push({ id, seen });
    void roam();
  }

  async #waitForCalm() {
    const stormEnd = this.timeline.now;
    const unfinished =
      "select id, status from sessions where status in ('running', 'waiting') and not (id = 'idler' and status = 'waiting')";
    // A late outcome may still be on its way from the storm, so the calm must last.
    for (let quietSince = stormEnd; ; ) {
      await this.timeline.sleep(100);
      const rows = await this.database.all(unfinished);
      const busy = this.#workers.some(({ runtime }) => runtime.core.worker.active > 0);
      const seqs = new Map((await this.database.all('select id, seq from sessions')).map(({ id, seq }) => [id, seq]));
      const behind = this.#readers.some(({ id, seen }) => seen.length < seqs.get(id));
      if (rows.length > 0 || busy || behind || [...this.machines].some(({ restless }) => restless))
        quietSince = this.timeline.now;
      else if (this.timeline.now > quietSince + 100 && this.timeline.now > stormEnd + 2 * LEASE_MS) return;
      if (this.timeline.now < stormEnd + CALM_MS) continue;
      if (rows.length > 0) return this.violation(`Promise 1: these never finished: ${JSON.stringify(rows)}`);
      return this.violation(
        busy ? 'Promise 4: a worker holds a session though none is running.' : 'Promise 7: a reader never caught up.',
      );
    }
  }

  async #logOf(id) {
    const row = await this.#front.core.store.find('default', id);
    const rows = await this.#front.core.store.read(row, 0, row.seq);
    const whole =
      rows.length === row.seq &&
      rows.every(
        (event, index) => event.seq === index + 1 && event.hash === chainHash(rows[index - 1]?.hash ?? '', event),
      );
    if (!whole) this.violation(`Promise 3: the log of ${id} has a gap or a broken chain.`);
    return rows.map(({ seq, type, time, data }) => ({ seq, type, time, data: JSON.parse(data) }));
  }

  async #check(capUsd) {
    const logs = new Map();
    for (const { id } of await this.database.all('select id from sessions order by uid'))
      logs.set(id, await this.#logOf(id));

    for (const { id, input, request } of this.#acknowledged) {
      const types = request
        ? ['request.answered', 'request.late']
        : ['turn.started', 'message.steered', 'message.dropped'];
      const found = logs
        .get(id)
        .filter(({ type, data }) => types.includes(type) && (request ? data.id === request : data.input === input));
      if (found.length !== 1)
        this.violation(
          `Promise 1: "${input ?? request}" was acknowledged, and is in the log of ${id} ${found.length} times.`,
        );
    }
    for (const [id, log] of logs) this.#checkTurns(id, log);
    const held = await this.database.all('select id from sessions where owner is not null or due_at is not null');
    if (held.length > 0) this.violation(`Promise 4: ${held[0].id} is at rest, but has a worker or a wake time.`);
    const budget = await this.#front.budgets.get('shared');
    if (this.billUsd > capUsd + 1e-9)
      this.violation(`Promise 5: the provider billed $${this.billUsd} under a cap of $${capUsd}.`);
    if (this.billUsd > budget.spentUsd + 1e-9 || budget.reservedUsd !== 0)
      this.violation(`Promise 5: billed $${this.billUsd}, but the budget has ${JSON.stringify(budget)}.`);
    for (const { id, seen } of this.#readers) {
      if (JSON.stringify(seen) !== JSON.stringify(logs.get(id)))
        this.violation(`Promise 7: a reader of ${id} saw something other than its log.`);
    }
  }

  #checkTurns(id, log) {
    let winners = new Set();
    for (const { type, data } of log) {
      if (type === 'turn.started') winners = new Set();
      if (type === 'step.started' && data.key.startsWith('won-by-') && winners.add(data.key).size > 1)
        this.violation(`A race in ${id} ended differently in a replay.`);
      if (type === 'turn.resumed' && data.recovered) this.count('takeovers');
      if (data.settledBy === 'late outcome') this.count('late outcomes');
      // A denial, a spent budget or a doubt marked as failed can fail a turn, and nothing else should.
      const expected = ['child_failed', 'denied', 'marked_failed', 'timeout', 'transient', 'poison', 'interrupted'];
      if (type === 'turn.ended' && data.status === 'failed' && !expected.includes(data.error.code))
        this.violation(`A turn of ${id} failed: ${data.error.message}`);
    }
  }
}
