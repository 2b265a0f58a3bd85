import { PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { answerMail } from '../kernel/request.js';
import { didYouMean } from '../kernel/suggest.js';
import { recordAction } from '../store/actions.js';
import type { Budget, Caps } from '../store/budgets.js';
import type { Position } from '../store/catalog.js';
import { acceptChoice, acceptCount, acceptName, acceptText, invalid, isStorable } from './accept.js';
import type { Parts } from './parts.js';
import { TENANT_BUDGET } from './services.js';

// Sums of billionths of a dollar stay exact up to about nine million dollars.
const LARGEST_USD = 9_000_000;

/** One tenant's budgets. The one named `@tenant` applies to all of its sessions. */
export class TenantBudgets {
  readonly #parts: Parts;
  readonly #tenant: string;

  /** @internal */
  constructor(parts: Parts, tenant: string) {
    this.#parts = parts;
    this.#tenant = tenant;
  }

  /** Makes a budget or changes its caps, and resumes the sessions that were waiting on it. */
  async set(name: string, caps: Caps, options: { by?: string } = {}): Promise<Budget> {
    const { budgets, controls, clock, store } = this.#parts;
    if (name !== TENANT_BUDGET) acceptName('budget', name);
    const by = acceptText(this.#parts, 'by', options.by);
    const accepted = acceptCaps(caps);
    const budget = await budgets.set(this.#tenant, name, accepted);
    await recordAction(store.database, this.#tenant, { type: 'budget.set', by, args: { name, ...accepted } });
    if (name === TENANT_BUDGET) await controls.set(this.#tenant, 'capped', { time: clock.now() });
    await this.#resume(name, by ?? 'budget');
    return budget;
  }

  async get(name: string): Promise<Budget> {
    const budget = isStorable(name) ? await this.#parts.budgets.get(this.#tenant, name) : undefined;
    if (budget) return budget;
    const hint = didYouMean(
      String(name),
      (await this.list()).map((known) => known.name),
    );
    throw new PerdureError(
      'not_found',
      `There is no budget "${name}".${hint || ` Make it with: perdure budget set ${name} --usd 10`}`,
    );
  }

  list(): Promise<Budget[]> {
    return this.#parts.budgets.list(this.#tenant);
  }

  /** Each tries again, and asks anew if there is still no room. */
  async #resume(name: string, by: string): Promise<void> {
    const { catalog, store } = this.#parts;
    const waiting = [];
    let after: Position | undefined;
    do {
      const page = await catalog.requestsOfTenant(this.#tenant, 1000, after);
      waiting.push(
        ...page.filter(({ request: { kind, args } }) => kind === 'budget' && isRecord(args) && args.budget === name),
      );
      after = page.at(-1)?.position;
    } while (after);
    const answer = { decision: 'retry', by, reason: 'The cap changed.' } as const;
    await Promise.all(
      waiting.map(({ uid, key, turn, request }) =>
        store.deliver(uid, answerMail({ id: request.id, key, turn }, answer)),
      ),
    );
  }
}

export function acceptCaps(caps: Caps): Caps {
  const stray = Object.keys(caps ?? {}).find((field) => !['usd', 'tokens', 'per'].includes(field));
  const { usd, tokens, per } = caps ?? {};
  if (stray !== undefined || (usd === undefined && tokens === undefined && per === undefined)) {
    throw invalid(
      `A budget takes "usd", "tokens" and "per"${stray === undefined ? ', and needs at least one' : `, but not "${stray}"`}.`,
    );
  }
  if (usd !== undefined && usd !== null && !(typeof usd === 'number' && usd >= 0 && usd <= LARGEST_USD)) {
    throw invalid(`"usd" is ${String(usd)}, but must be a number from 0 to ${LARGEST_USD}.`);
  }
  if (tokens !== undefined && tokens !== null) acceptCount('tokens', tokens, 0);
  if (per !== undefined && per !== null) acceptChoice('per', per, ['day', 'month']);
  return { usd, tokens, per };
}
