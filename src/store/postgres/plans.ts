import type { Client, PoolClient } from 'pg';

const MOST_NAMES = 200;
const LOANS_PER_PLAN = 256;

/** A pooler makes up the process id that it greets with. Behind one, nothing may be left on a connection. */
export async function isPooled(client: Client | PoolClient): Promise<boolean> {
  const { rows } = await client.query<{ pid: number }>('select pg_backend_pid() as pid');
  // `pg` does not document `processID`, which is one reason why package.json pins its version.
  return !('processID' in client) || client.processID !== rows[0]?.pid;
}

/** Planning a lookup costs the server more than running it, so a connection that is ours alone keeps its plans. */
export class Plans {
  readonly pooled: boolean;
  /** It has the settings of a write for good. */
  configured = false;
  readonly #names = new Map<string, string>();
  #loans = 0;

  constructor(pooled: boolean) {
    this.pooled = pooled;
  }

  /** The name to prepare a statement under, if it may have one. */
  nameOf(text: string): string | undefined {
    const names = this.#names;
    if (!this.pooled && !names.has(text) && names.size < MOST_NAMES) names.set(text, `perdure_${names.size}`);
    return names.get(text);
  }

  /** Counts a loan, and says when to plan afresh: a plan made for a small table would go on scanning it as it grew. */
  expire(): boolean {
    return !this.pooled && ++this.#loans % LOANS_PER_PLAN === 0;
  }
}

const known = new WeakMap<PoolClient, Plans>();

export async function plansOf(client: PoolClient): Promise<Plans> {
  const plans = known.get(client) ?? new Plans(await isPooled(client));
  known.set(client, plans);
  return plans;
}
