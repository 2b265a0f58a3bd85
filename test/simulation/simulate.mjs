// One seeded run: three workers and some users, through a storm of faults and deploys and then calm, checked against the
// promises. Each seed picks its own mix: its length, one to three users, one change of code, and the kinds of fault that it has.
import { createHash } from 'node:crypto';
import { CHANGES } from './ledger.mjs';
import { isAway, LEASE_MS, Machine } from './machine.mjs';
import { chainHash, migrate, SqliteDatabase } from './product.mjs';
import { Timeline } from './timeline.mjs';
import { checkTurns } from './verdicts.mjs';
import { definitions } from './workload.mjs';

const LONGEST_STORM_MS = 1500;
const CALM_MS = 60_000;
// Longer than a dead worker's advertisement and the wait after an outage together.
const STUCK_MS = 8000;
const DECISIONS = { approval: ['approve', 'approve', 'deny'], in_doubt: ['done', 'failed'], budget: ['deny'] };
const OUTAGES = { 'store outages': 'store', 'full disks': 'disk', 'provider outages': 'provider' };

export async function simulate(seed, Workload) {
  const timeline = new Timeline(seed);
  const clock = { now: () => timeline.now, timer: (ms, callback) => timeline.timer(ms, callback) };
  const run = new Workload(timeline, new SqliteDatabase(':memory:', clock));
  try {
    await timeline.run(run.play(), LONGEST_STORM_MS + 2 * CALM_MS);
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

/** The workload of the first eight promises. Another overrides the methods that say who comes and what they do. */
export class Run {
  changes = ['none', ...Object.keys(CHANGES)];
  /** What a user may do after the first message. */
  acts = ['queue', 'queue', 'steer', 'interrupt', 'cancel', 'signal', 'fork'];
  machines = new Set();
  holders = new Map();
  effects = new Map();
  billUsd = 0;
  errorRate = 0;
  downUntil = { store: 0, disk: 0, provider: 0 };
  violations = [];
  counts = {};
  storm = true;
  /** The runtime through which people act. */
  front;
  #workers = [];
  #acknowledged = [];
  #readers = [];
  #deeds = new Set();
  #retried = new Set();
  /** By deed, the amounts that a person was shown and approved. */
  #approved = new Map();
  /** By id, since when a session has been running with nothing to show for it. */
  #stalled = new Map();
  #capUsd;

  constructor(timeline, database) {
    this.timeline = timeline;
    this.database = database;
  }

  violation = (text) => void this.violations.push(text);

  count(what) {
    this.counts[what] = (this.counts[what] ?? 0) + 1;
  }

  /** The world's account of the ledger's effects. */
  did(deed, cents) {
    if (this.#deeds.has(deed)) this.violation(`Promise 8: ${deed} was done twice.`);
    this.#deeds.add(deed);
    if (cents !== undefined && !this.#approved.get(deed)?.has(cents))
      this.violation(`Promise 8: ${deed} was done for ${cents}, which no one approved.`);
  }

  async play() {
    const { timeline } = this;
    await migrate(this.database);
    this.change = timeline.pick(this.changes);
    this.stormMs = LONGEST_STORM_MS / timeline.pick([1, 2, 3, 3]);
    this.outageSeconds = timeline.pick([0, 0, 1, 3600]);
    this.front = (await this.#boot('none', { worker: false })).runtime;
    for (const slot of [0, 1, 2]) this.#workers[slot] = await this.#boot('none');
    await this.prepare();

    this.errorRate = timeline.pick([0, 0.01, 0.05]);
    this.stormErrorRate = this.errorRate;
    const users = this.users();
    void this.#attend();
    await Promise.all([this.#rage(), ...users]);
    this.errorRate = 0;
    this.storm = false;
    await this.#waitForCalm();
    await this.check(await this.#checkSessions());
  }

  /** The options of a process that runs the code with `change`. */
  codeOf(machine, change) {
    return { agents: definitions(this, machine, change) };
  }

  async prepare() {
    this.#capUsd = this.timeline.pick([0.05, 0.12, 10]);
    await this.front.budgets.set('shared', { usd: this.#capUsd });
    await this.front.start('idler', 'wait', { id: 'idler' });
  }

  users() {
    const { timeline } = this;
    const others = Array.from({ length: timeline.pick([0, 0, 0, 0, 1, 1, 2]) }, () =>
      timeline.pick(['clerk', 'flow', 'ledger']),
    );
    const first = { none: timeline.pick(['clerk', 'flow']), 'a new agent': 'clerk' }[this.change] ?? 'ledger';
    // A ledger calls no model, so an agent can sit out a whole outage beside it, and nothing else is held up.
    if (first === 'ledger' && others.length === 0 && timeline.chance(0.3)) {
      others.push('helper');
      this.downUntil.provider = timeline.now + this.stormMs + LEASE_MS;
    }
    return [first, ...others].map((name, index) => this.use(name, `s${index}`, { budget: 'shared' }));
  }

  /** A user's message. `label` is unique, and so must the message be. */
  inputOf(label) {
    return label;
  }

  forkOptions(_input) {
    return { input: this.timeline.pick([undefined, 'anew']) };
  }

  /** Approving new code may repeat an effect, so it is mostly left for a roll-back to mend. */
  heeds({ kind }) {
    return kind in DECISIONS || (kind === 'code_changed' && this.storm && this.timeline.chance(0.05));
  }

  /** A doubt is never answered with a retry. */
  answerTo({ kind, args }) {
    const decision = this.timeline.pick(DECISIONS[kind] ?? ['retry', 'deny']);
    if (decision === 'approve')
      this.#approved.set(args?.deed, new Set(this.#approved.get(args?.deed)).add(args?.cents));
    return { decision };
  }

  /** Hears of the rows of events, in the order in which they are stored. */
  stored(_rows) {}

  async check(logs) {
    for (const [id, log] of logs) checkTurns(this, id, log);
    const budget = await this.front.budgets.get('shared');
    if (this.billUsd > this.#capUsd + 1e-9)
      this.violation(`Promise 5: the provider billed $${this.billUsd} under a cap of $${this.#capUsd}.`);
    if (this.billUsd > budget.spentUsd + 1e-9 || budget.reservedUsd !== 0)
      this.violation(`Promise 5: billed $${this.billUsd}, but the budget has ${JSON.stringify(budget)}.`);
  }

  async #boot(change, options = { worker: { concurrency: 1 + this.timeline.upTo(3) } }) {
    for (;;) {
      const machine = new Machine(this);
      this.machines.add(machine);
      try {
        await machine.start({
          ...options,
          outageSeconds: this.outageSeconds,
          ...this.codeOf(machine, change),
        });
        return Object.assign(machine, { change });
      } catch (error) {
        if (!isAway(error)) throw error;
        machine.kill();
      }
    }
  }

  async #rage() {
    const { timeline } = this;
    const rare = [...Object.keys(OUTAGES), 'clock steps'].filter(() => timeline.chance(0.3));
    // One that covers a whole turn, which fails unless it is held.
    if (rare.includes('provider outages') && timeline.chance(0.3))
      this.downUntil.provider = timeline.now + this.stormMs + LEASE_MS;
    for (const end = timeline.now + this.stormMs; timeline.now < end; ) {
      await timeline.sleep(timeline.upTo(300));
      const slot = timeline.upTo(2);
      const machine = this.#workers[slot];
      const fault = timeline.pick(['crashes', 'pauses', 'pauses', 'drains', 'drains', ...rare]);
      this.count(fault);
      if (fault === 'pauses') machine.freeze(timeline.upTo(3 * LEASE_MS));
      else if (fault === 'clock steps') machine.skewMs += timeline.pick([-3_600_000, 3_600_000]);
      else if (fault in OUTAGES)
        this.downUntil[OUTAGES[fault]] = Math.max(
          this.downUntil[OUTAGES[fault]],
          timeline.now + timeline.upTo(3 * LEASE_MS),
        );
      else await this.#restart(slot, timeline.pick(['none', this.change, this.change]), fault === 'crashes');
    }
    await timeline.sleep(Math.max(this.downUntil.store, this.downUntil.disk) - timeline.now);
  }

  async #restart(slot, change, crash) {
    const machine = this.#workers[slot];
    if (crash) machine.kill();
    else void machine.runtime.close({ graceSeconds: 0.02 }).then(() => machine.kill());
    if (change !== machine.change) this.count('deploys');
    this.#workers[slot] = await this.#boot(change);
  }

  /** Held sessions need the code that they last ran under, so the fleet goes to each version in turn. */
  async #rollBackOrOn() {
    const change = this.#workers[0].change === 'none' ? this.change : 'none';
    for (const slot of [0, 1, 2]) await this.#restart(slot, change, false);
  }

  /** An operator retries what the provider's outage failed, once. True if there was any. */
  async #retryFailed() {
    const rows = await this.database.all(
      "select id from sessions where status = 'failed' and depth = 0 and summary like '%Overloaded%'",
    );
    const ids = rows.map(({ id }) => id).filter((id) => !this.#retried.has(id));
    for (const id of ids) {
      this.#retried.add(id);
      await this.insist(() => this.front.session(id).retry());
    }
    return ids.length > 0;
  }

  /** A session that is running must get somewhere, or say why it is held. */
  async #watchRunning(rows) {
    const stalled = new Map();
    for (const { id, seq } of rows.filter(({ status }) => status === 'running')) {
      const before = this.#stalled.get(id);
      const since = before?.seq === seq ? before.since : this.timeline.now;
      stalled.set(id, { seq, since });
      if (this.timeline.now - since > STUCK_MS && !(await this.front.session(id).state()).held)
        throw new Error(`Promise 8: ${id} is running, but no one works on it, and it is not held.`);
    }
    this.#stalled = stalled;
  }

  /** As a careful client would: the same call again, until it is answered. Undefined if it is refused. */
  async insist(call) {
    for (;;) {
      try {
        return { value: await call() };
      } catch (error) {
        if (['conflict', 'invalid_input'].includes(error.code)) return undefined;
        if (!isAway(error)) throw error;
      }
    }
  }

  async use(name, id, options) {
    const { timeline } = this;
    const session = this.front.session(id);
    const first = this.inputOf(`${id} first`);
    await this.insist(() => this.front.start(name, first, { id, ...options }));
    this.#acknowledged.push({ id, input: first });
    this.#read(id);
    for (let step = 0, steps = timeline.upTo(3); step < steps; step++) {
      await timeline.sleep(timeline.upTo(this.stormMs / 3));
      const label = `${id} message ${step}`;
      const input = this.inputOf(label);
      const act = timeline.pick(this.acts);
      if (act === 'cancel') await this.insist(() => session.cancel());
      else if (act === 'signal') await this.insist(() => session.signal('bell', step, { id: label }));
      else if (act === 'fork') {
        const { value: state } = await this.insist(() => session.state());
        const at = 1 + timeline.upTo(Math.max(0, state.seq - 1));
        const fork = { id: `${id}-${step}`, at, ...this.forkOptions(input) };
        if (await this.insist(() => session.fork(fork))) this.count('forks');
      } else {
        await this.insist(() => session.send(input, { id: label, mode: act }));
        this.#acknowledged.push({ id, input });
      }
    }
  }

  /** A person who answers what is asked, some time later. */
  async #attend() {
    for (;;) {
      await this.timeline.sleep(this.timeline.upTo(100));
      const { value: page } = await this.insist(() => this.front.requests());
      for (const request of page.items.filter((each) => this.heeds(each))) {
        const { id, sessionId, kind } = request;
        const answer = this.answerTo(request);
        this.count(`${kind} requests`);
        if (await this.insist(() => this.front.session(sessionId).answer(id, answer)))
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
          (error) => isAway(error) || this.violation(error.stack),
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
      "select id, status, seq, harness, held from sessions where status in ('running', 'waiting') and not (id = 'idler' and status = 'waiting')";
    // A late outcome may still be on its way from the storm, so the calm must last.
    for (let quietSince = stormEnd; ; ) {
      await this.timeline.sleep(100);
      const rows = await this.database.all(unfinished);
      if (rows.length === 0 && (await this.#retryFailed())) quietSince = this.timeline.now;
      const busy = this.#workers.some(({ runtime }) => runtime.core.worker.active > 0);
      await this.#watchRunning(rows);
      const lacksLedger = this.#workers.every(({ change }) => change === 'no ledger');
      const needsCode = ({ held, harness }) =>
        held === 'code' || held?.startsWith('agent:') || (lacksLedger && harness === 'ledger');
      if (!busy && rows.some(needsCode)) await this.#rollBackOrOn();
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
    const row = await this.front.core.store.find('default', id);
    const rows = await this.front.core.store.read(row, 0, row.seq);
    const whole =
      rows.length === row.seq &&
      rows.every(
        (event, index) => event.seq === index + 1 && event.hash === chainHash(rows[index - 1]?.hash ?? '', event),
      );
    if (!whole) this.violation(`Promise 3: the log of ${id} has a gap or a broken chain.`);
    return rows.map(({ seq, type, time, data }) => ({ seq, type, time, data: JSON.parse(data) }));
  }

  /** Checks what holds for any workload, and returns the logs by their sessions' ids. */
  async #checkSessions() {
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
    const held = await this.database.all('select id from sessions where owner is not null or due_at is not null');
    if (held.length > 0) this.violation(`Promise 4: ${held[0].id} is at rest, but has a worker or a wake time.`);
    for (const { id, seen } of this.#readers) {
      if (JSON.stringify(seen) !== JSON.stringify(logs.get(id)))
        this.violation(`Promise 7: a reader of ${id} saw something other than its log.`);
    }
    return logs;
  }
}
