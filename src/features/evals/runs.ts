import { PerdureError } from '../../kernel/errors.js';
import type { Usage } from '../../kernel/events.js';
import { addUsage, noUsage } from '../../kernel/journal.js';
import type { Parts } from '../../runtime/parts.js';
import type { Recorder } from '../../store/actions.js';
import { Records } from '../../store/records.js';
import { acceptId } from '../accept.js';
import { paged } from '../paging.js';
import type { Page, PageOptions } from '../sessions/api.js';
import type { EvalCase, EvalReport, EvalRun, EvalRunSummary, EvalTrial } from './api.js';
import { reportOf } from './report.js';
import { mean } from './statistics.js';

/** What is kept of a run besides its cases and trials. */
export interface RunHead extends Omit<EvalRunSummary, keyof EvalReport> {
  /** Never reused, so the run's trials and sessions are named by it. */
  uid: string;
  /** Of what was asked for. A run is resumed only with the same. */
  digest: string;
  /** Saved when the run completes, so that a listing need not read its trials. */
  report?: EvalReport;
}

/** Stores each trial as it finishes, under a key of its own, so a run that is killed loses none. */
export class EvalRuns {
  readonly #parts: Parts;
  readonly #tenant: string;
  readonly #heads: Records<RunHead>;
  readonly #cases: Records<readonly EvalCase[]>;
  readonly #trials: Records<EvalTrial & { index: number }>;

  constructor(parts: Parts, tenant: string) {
    const { database } = parts.store;
    this.#parts = parts;
    this.#tenant = tenant;
    this.#heads = new Records(database, 'eval');
    this.#cases = new Records(database, 'eval.cases');
    this.#trials = new Records(database, 'eval.trial');
  }

  async list(options: PageOptions = {}): Promise<Page<EvalRunSummary>> {
    const heads = (await this.#heads.list(this.#tenant)).map(({ value }) => value);
    heads.sort((a, b) => b.createdAt - a.createdAt || (a.uid < b.uid ? 1 : -1));
    const { items, next } = await paged(
      options,
      async (limit, [time, last] = [Number.POSITIVE_INFINITY, '']) =>
        heads.filter(({ createdAt, uid }) => createdAt < time || (createdAt === time && uid < last)).slice(0, limit),
      ({ createdAt, uid }) => [createdAt, uid],
    );
    return { items: await Promise.all(items.map((head) => this.#summary(head))), next };
  }

  async get(id: string): Promise<EvalRun> {
    return this.#whole(await this.#head(id));
  }

  /** Removes a run with its copies of inputs and outputs. Its sessions stay. */
  async remove(id: string, audit: Recorder): Promise<void> {
    const { uid } = await this.#head(id);
    await this.#parts.store.database.transaction(async (sql, now) => {
      if (!(await new Records(sql, 'eval').delete(this.#tenant, id))) return;
      await new Records(sql, 'eval.cases').delete(this.#tenant, uid);
      const query = "delete from perdure.records where kind = 'eval.trial' and tenant = ? and key > ? and key < ?";
      await sql.all(query, [this.#tenant, `${uid}/`, `${uid}/~`]);
      await audit(sql, now, { args: { id } });
    });
  }

  /** Stores a new run, or gives the one that has its id. */
  async begin(head: RunHead, cases: readonly EvalCase[]): Promise<RunHead> {
    acceptId(this.#parts, 'run id', head.id);
    await this.#parts.store.database.transaction(async (sql) => {
      if (await new Records(sql, 'eval').add(this.#tenant, head.id, head))
        await new Records(sql, 'eval.cases').put(this.#tenant, head.uid, cases);
    });
    return this.#head(head.id);
  }

  /** `index` is the case's place in the dataset. The first result of a trial stands. */
  async addTrial({ uid }: RunHead, index: number, trial: EvalTrial): Promise<void> {
    await this.#trials.add(this.#tenant, `${uid}/${index}/${trial.trial}`, { ...trial, index });
  }

  async mark(head: RunHead, status: RunHead['status'], stopReason: RunHead['stopReason'] = null): Promise<EvalRun> {
    const marked = { ...head, status, stopReason };
    const run = await this.#whole(marked);
    const report = status === 'completed' ? reportOf(run.results) : undefined;
    await this.#heads.put(this.#tenant, head.id, { ...marked, report });
    return run;
  }

  async #head(id: string): Promise<RunHead> {
    const head = await this.#heads.get(this.#tenant, acceptId(this.#parts, 'run id', id));
    if (head) return head;
    throw new PerdureError('not_found', `There is no evaluation run "${id}". To list them: perdure eval ls`);
  }

  async #summary(head: RunHead): Promise<EvalRunSummary> {
    if (head.report) return summaryOf(head, withCachedTokens(head.report));
    const { results: _, ...summary } = await this.#whole(head);
    return summary;
  }

  async #whole(head: RunHead): Promise<EvalRun> {
    const cases = (await this.#cases.get(this.#tenant, head.uid)) ?? [];
    const byCase = cases.map((): EvalTrial[] => []);
    for (const { value } of await this.#trials.list(this.#tenant, `${head.uid}/`)) {
      const { index, ...trial } = value;
      byCase[index]?.push(withCachedTokens(trial));
    }
    const results = cases.map((each, index) => {
      const trials = (byCase[index] ?? []).sort((a, b) => a.trial - b.trial);
      const passRate = trials.length > 0 ? mean(trials.map(({ passed }) => Number(passed))) : null;
      return { ...each, passRate, trials };
    });
    return { ...summaryOf(head, reportOf(results)), results };
  }
}

/** What an earlier release stored has no count of cached tokens. */
function withCachedTokens<Stored extends { usage: Usage }>(stored: Stored): Stored {
  return { ...stored, usage: addUsage(noUsage(), stored.usage) };
}

function summaryOf(head: RunHead, report: EvalReport): EvalRunSummary {
  const { id, agent, dataset, status, stopReason, planned, createdAt } = head;
  return { id, agent, dataset, status, stopReason, planned, createdAt, ...report };
}
