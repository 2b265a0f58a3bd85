import { PerdureError } from '../kernel/errors.js';
import { digest } from '../kernel/ids.js';
import { canonical } from '../kernel/json.js';
import { didYouMean } from '../kernel/suggest.js';
import { type Recorder, recorder } from '../store/actions.js';
import type { Database, Sql } from '../store/database.js';
import { Records } from '../store/records.js';
import type { PromptInfo, PromptShare, PromptVersion } from './api.js';
import { variablesOf } from './template.js';

export const LATEST = 'latest';
const MOVES_KEPT = 100;

/** All that can change about a prompt. Its row is the lock. */
interface Head {
  /** Of each version's text, in order. */
  digests: string[];
  /** Where each label has pointed, with the present last. */
  labels: [label: string, moves: PromptShare[][]][];
  updatedAt: number;
}

type Change = { sql: Sql; now: number; head: Head; audit(type: string, args: object): Promise<void> };

/** One tenant's prompts in the store. What it is given has been checked. */
export class Shelf {
  readonly #database: Database;
  readonly #tenant: string;

  constructor(database: Database, tenant: string) {
    this.#database = database;
    this.#tenant = tenant;
  }

  async list(): Promise<PromptInfo[]> {
    return (await heads(this.#database).list(this.#tenant)).map(({ key, value }) => infoOf(key, value));
  }

  async info(name: string): Promise<PromptInfo> {
    const head = await heads(this.#database).get(this.#tenant, name);
    if (head) return infoOf(name, head);
    const names = (await this.list()).map((each) => each.name);
    const hint = didYouMean(name, names) || ` Add it with: perdure prompt save ${name} FILE`;
    throw new PerdureError('not_found', `There is no prompt "${name}".${hint}`);
  }

  async shares(name: string, label: string): Promise<PromptShare[]> {
    const labels = new Map(Object.entries((await this.info(name)).labels));
    const shares = labels.get(label);
    if (shares) return shares;
    const hint = didYouMean(label, labels.keys()) || ` Set it with: perdure prompt label ${name} ${label} VERSION`;
    throw new PerdureError('not_found', `The prompt "${name}" has no label "${label}".${hint}`);
  }

  async version(name: string, version: number): Promise<PromptVersion> {
    const found = await texts(this.#database).get(this.#tenant, `${name}/${version}`);
    if (found) return found;
    const { versions } = await this.info(name);
    throw new PerdureError('not_found', `The prompt "${name}" has no version ${version}. Its highest is ${versions}.`);
  }

  async versions(name: string): Promise<PromptVersion[]> {
    await this.info(name);
    const found = await texts(this.#database).list(this.#tenant, `${name}/`);
    return found.map(({ value }) => value).sort((a, b) => a.version - b.version);
  }

  /** The number of the version with this text, which is saved if it is new. Otherwise nothing is written. */
  async adopt(name: string, template: string, note: string): Promise<number> {
    const head = await heads(this.#database).get(this.#tenant, name);
    return (
      (head?.digests.indexOf(digest(template)) ?? -1) + 1 ||
      this.save(name, template, { note }, recorder(this.#tenant, 'prompt.saved', undefined))
    );
  }

  async save(
    name: string,
    template: string,
    options: { label?: string; note?: string; by?: string },
    audit: Recorder,
  ): Promise<number> {
    const { label, note = null, by } = options;
    const variables = await variablesOf(`The prompt "${name}"`, template);
    return this.#change(name, audit, async (change) => {
      const { sql, now, head } = change;
      let version = head.digests.indexOf(digest(template)) + 1;
      if (version === 0) {
        version = head.digests.push(digest(template));
        const saved = { name, version, template, variables, note, by: by ?? null, time: now };
        await texts(sql).add(this.#tenant, `${name}/${version}`, saved);
        await change.audit('prompt.saved', { version, note });
      }
      for (const each of [LATEST, label ?? LATEST]) await move(change, each, [{ version, weight: 1 }]);
      return version;
    });
  }

  async label(name: string, label: string, shares: PromptShare[], audit: Recorder): Promise<void> {
    for (const { version } of shares) await this.version(name, version);
    await this.#change(name, audit, (change) => move(change, label, shares));
  }

  async rollback(name: string, label: string, audit: Recorder): Promise<void> {
    await this.shares(name, label);
    await this.#change(name, audit, async (change) => {
      const moves = movesOf(change.head, label);
      if (moves.length < 2)
        throw new PerdureError('conflict', `The label "${label}" of "${name}" has no earlier place to go back to.`);
      const from = moves.pop();
      await change.audit('prompt.rolled_back', { label, from, to: moves.at(-1) });
    });
  }

  #change<Result>(name: string, record: Recorder, work: (change: Change) => Promise<Result>): Promise<Result> {
    const tenant = this.#tenant;
    return this.#database.transaction(async (sql, time) => {
      const now = Math.floor(time);
      const empty: Head = { digests: [], labels: [], updatedAt: now };
      await heads(sql).add(tenant, name, empty);
      const head = (await heads(sql).lock(this.#database.dialect, tenant, name)) ?? empty;
      const audit = (type: string, args: object): Promise<void> => {
        head.updatedAt = now;
        return record(sql, now, { type, args: { name, ...args } });
      };
      const result = await work({ sql, now, head, audit });
      await heads(sql).put(tenant, name, head);
      return result;
    });
  }
}

async function move({ head, audit }: Change, label: string, to: PromptShare[]): Promise<void> {
  const moves = movesOf(head, label);
  const from = moves.at(-1) ?? null;
  if (canonical(from) === canonical(to)) return;
  if (moves.push(to) > MOVES_KEPT) moves.shift();
  await audit('prompt.labelled', { label, from, to });
}

function movesOf({ labels }: Head, label: string): PromptShare[][] {
  const known = labels.find(([name]) => name === label);
  const moves = known?.[1] ?? [];
  if (!known) labels.push([label, moves]);
  return moves;
}

function infoOf(name: string, { digests, labels, updatedAt }: Head): PromptInfo {
  const present = labels.map(([label, moves]) => [label, moves.at(-1)]);
  return { name, versions: digests.length, labels: Object.fromEntries(present), updatedAt };
}

function heads(sql: Sql): Records<Head> {
  return new Records(sql, 'prompt');
}

function texts(sql: Sql): Records<PromptVersion> {
  return new Records(sql, 'prompt-version');
}
