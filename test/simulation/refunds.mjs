// The workload of promises 9 and 10: sessions that contend for a few orders under two caps, and the people around them.
import { Bank, DAY_MS } from './bank.mjs';
import { Run } from './simulate.mjs';
import { keyOf, RENAMINGS, tellers } from './tellers.mjs';
import { EXPECTED } from './verdicts.mjs';

// Longer than a call waits quietly for the units that others hold.
const ABSENCE_MS = 3500;
const MOST_RETRIES = 4;
// An audit, the bank, a cap or a doubt that no one settled can fail a turn too.
const FAILURES = [...EXPECTED, 'step_failed', 'outcome_unknown', 'budget', 'in_doubt'];

export class RefundRun extends Run {
  changes = Object.keys(RENAMINGS);
  acts = ['queue', 'queue', 'interrupt', 'cancel', 'cancel', 'fork', 'fork'];
  bank = new Bank(this);
  #refs = 0;
  /** The calls that a person approved under facts which were still true. */
  #approved = new Set();
  /** The ids of the sessions that share a concurrency key. */
  #queued = new Set();
  /** The events that began or ended a turn, in the order in which they were stored. */
  #turnEvents = [];
  #orders;
  #expiry;
  #awayUntil;

  constructor(timeline, database) {
    super(timeline, database);
    // Most storms cross midnight.
    timeline.now -= timeline.upTo(1000);
    this.mishapRate = timeline.pick([0.05, 0.15, 0.3]);
    this.auditFailureRate = timeline.pick([0.15, 0.5]);
    this.#orders = ['A', 'B', 'C', 'D'].slice(timeline.upTo(3));
    this.#expiry = timeline.chance(0.2) ? { in_doubt: { seconds: 0.05, decision: 'failed' } } : {};
    this.#awayUntil = timeline.now + (timeline.chance(0.05) ? ABSENCE_MS : 0);
  }

  codeOf(machine, change) {
    return { agents: tellers(this, machine, change), expiry: this.#expiry };
  }

  async prepare() {
    await this.#setCap('refunds', this.timeline.pick([6, 12, 100]));
    await this.#setCap('daily', this.timeline.pick([1, 2, 3, 100]));
  }

  users() {
    const { timeline } = this;
    const queues = timeline.chance(0.3);
    void this.#meddle();
    return Array.from({ length: 2 + timeline.upTo(2) }, (_, index) => {
      const concurrencyKey = queues && index < 3 ? 'till' : undefined;
      if (concurrencyKey) this.#queued.add(`s${index}`);
      return this.use(timeline.pick(['teller', 'refunds']), `s${index}`, { concurrencyKey });
    });
  }

  newRef() {
    return `claim-${++this.#refs}`;
  }

  inputOf() {
    const { timeline } = this;
    const claim = () => ({
      ref: this.newRef(),
      order: timeline.chance(0.8) ? timeline.pick(this.#orders) : undefined,
      cents: 1 + timeline.upTo(4),
      effect: timeline.pick(['unsafe', 'unsafe', 'idempotent']),
      approval: timeline.chance(0.2),
      retries: timeline.chance(0.3) || undefined,
      undoable: timeline.chance(0.5) || undefined,
    });
    const claims = Array.from({ length: 1 + timeline.upTo(1) }, claim);
    return JSON.stringify({ claims, delegates: timeline.chance(0.1) || undefined });
  }

  forkOptions(input) {
    const { timeline } = this;
    const effects = timeline.pick(['ask', 'live', 'recorded']);
    this.count(`${effects} forks`);
    return { input: timeline.pick([undefined, undefined, input]), effects };
  }

  /** The facts change, and an operator retries failed turns while others are at work. */
  async #meddle() {
    for (let retries = 0; ; ) {
      await this.timeline.sleep(this.timeline.upTo(300));
      if (this.storm && this.timeline.chance(0.5)) this.bank.facts += 1;
      if (!this.storm || retries >= MOST_RETRIES) continue;
      const failed = await this.database.all(
        "select id from sessions where status = 'failed' and depth = 0 order by id",
      );
      if (failed.length === 0) continue;
      const session = this.front.session(this.timeline.pick(failed).id);
      if (await this.insist(() => session.retry())) retries += 1;
    }
  }

  #setCap(budget, units) {
    this.bank.caps[budget] = units;
    return this.insist(() => this.front.budgets.set(budget, { units, per: budget === 'daily' ? 'day' : undefined }));
  }

  heeds({ kind }) {
    const { timeline } = this;
    return timeline.now >= this.#awayUntil && timeline.chance(kind === 'code_changed' ? 0.3 : 0.6);
  }

  answerTo(request) {
    const { timeline, bank } = this;
    const { kind, sessionId, args, facts } = request;
    if (kind === 'in_doubt') return this.#lookUp(request);
    // With a key on the step, even new code that would repeat it may be approved.
    if (kind === 'code_changed') return { decision: timeline.pick(['approve', 'approve', 'retry', 'deny']) };
    if (kind === 'budget') {
      const raises = this.storm && timeline.chance(0.15);
      if (raises) void this.#setCap(args.budget, bank.caps[args.budget] + 1);
      return { decision: raises ? 'retry' : timeline.pick(['retry', 'deny']) };
    }
    if (timeline.chance(0.15)) return { decision: 'deny' };
    if (facts === bank.facts) this.#approved.add(`${sessionId} ${args.ref}`);
    return { decision: 'approve' };
  }

  /** A person settles a doubt from what the request says and what the bank knows, and never guesses. */
  #lookUp({ sessionId, tool, args, message }) {
    const [, earlier, order] = message.match(/in session "(.+?)" has the key "refund:(.+?)"/) ?? [];
    const result = order
      ? this.bank.inquireOrder(earlier, order)
      : this.bank.inquire(sessionId, args?.ref ?? tool.match(/claim-\d+/)[0], tool.startsWith('undo') || undefined);
    return result ? { decision: 'done', result } : { decision: this.timeline.pick(['failed', 'retry']) };
  }

  checkApproved(sessionId, ref) {
    if (!this.#approved.has(`${sessionId} ${ref}`))
      this.violation(`Promise 8: ${sessionId} began ${ref}, which no one approved under facts that still held.`);
  }

  stored(rows) {
    this.#turnEvents.push(...rows.filter(({ type }) => ['turn.started', 'turn.retried', 'turn.ended'].includes(type)));
  }

  async check(logs) {
    for (const [id, log] of logs) {
      const own = log.slice(log.findLastIndex(({ type }) => type === 'session.forked') + 1);
      for (const event of own) this.#checkEvent(id, event);
    }
    await this.#checkQueue();
    await this.#checkKeys();
    await this.#checkUnits();
  }

  #checkEvent(id, { type, data }) {
    const seen = situationOf(type, data);
    if (seen) this.count(seen);
    if (type === 'turn.ended' && data.status === 'failed' && !FAILURES.includes(data.error.code))
      this.violation(`A turn of ${id} failed with ${data.error.code}: ${data.error.message}`);
    if (!data.reused) return;
    const payment = this.bank.payments[data.result?.receipt - 1];
    if (!payment || keyOf(payment.order) !== data.reused.key)
      this.violation(
        `Promise 9: ${id} was told that ${data.reused.key} was done, with ${JSON.stringify(data.result)}.`,
      );
  }

  async #checkQueue() {
    const ids = new Map((await this.database.all('select uid, id from sessions')).map(({ uid, id }) => [uid, id]));
    let inTurn;
    for (const { uid, type } of this.#turnEvents) {
      const id = ids.get(uid);
      if (!this.#queued.has(id)) continue;
      if (inTurn && inTurn !== id)
        return this.violation(`Turns of ${inTurn} and ${id} overlapped, under one concurrency key.`);
      inTurn = type === 'turn.ended' ? undefined : id;
      if (inTurn) this.count('queued turns');
    }
  }

  async #checkKeys() {
    const { items } = await this.front.once.list();
    for (const order of this.#orders) {
      const state = items.find(({ key }) => key === keyOf(order))?.state;
      const everPaid = this.bank.payments.some((payment) => payment.order === order);
      if (state === 'running' || (state === 'done' && !everPaid) || (!state && this.bank.paymentOf(order)))
        this.violation(
          `Promise 9: the key of ${order} is ${state}, and the bank has ${JSON.stringify(this.bank.payments)}.`,
        );
    }
  }

  /** A budget may count more than the bank paid only for calls that are still in doubt. */
  async #checkUnits() {
    const doubts = await this.database.all("select spends from effects where state = 'orphan'");
    const today = Math.floor(this.timeline.now / DAY_MS);
    const ever = { ...this.bank.drawn(), daily: this.bank.payments.length };
    if (new Set(this.bank.payments.map(({ day }) => day)).size > 1) this.count('runs that paid on two days');
    for (const [name, paid] of Object.entries(this.bank.drawn(today))) {
      const { spentUnits, reservedUnits } = await this.front.budgets.get(name);
      const most = doubts.reduce((sum, { spends }) => sum + JSON.parse(spends)[name], ever[name]);
      if (reservedUnits !== 0 || spentUnits < paid || spentUnits > most)
        this.violation(
          `Promise 10: "${name}" has ${spentUnits} units spent and ${reservedUnits} reserved, but should have ${paid} to ${most} spent.`,
        );
    }
  }
}

function situationOf(type, { reused, behind, kind, noted, factsBefore, undoes, settledBy }) {
  if (reused) return 'reuses';
  if (behind) return behind.once ? 'waits for a key' : 'waits for units';
  if (type === 'request.opened' && kind === 'budget') return 'caps reached';
  if (type === 'request.opened' && noted?.holder) return 'orphan doubts';
  if (factsBefore !== undefined) return 'changes of facts';
  if (type === 'step.completed' && undoes) return 'compensations';
  if (settledBy === 'late outcome') return 'late outcomes';
  return type === 'turn.retried' ? 'retries' : undefined;
}
