import { isRecord } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import type {
  PromptCall,
  PromptComparison,
  PromptDiff,
  PromptFilter,
  PromptInfo,
  PromptShare,
  Prompts,
  PromptVersion,
  PromptVersionChoice,
} from '../prompts/api.js';
import { groupUses } from '../prompts/compare.js';
import { GROUPINGS } from '../prompts/groupings.js';
import { LATEST, Shelf } from '../prompts/shelf.js';
import { MOST_SESSIONS, sessionsUsing, type UseFilter, usesOf } from '../prompts/uses.js';
import { acceptChoice, acceptCount, acceptText, acceptTime, invalid } from './accept.js';
import type { Parts } from './parts.js';

const NUMBERED = /^v?(\d+)$/;
const FILTERS = ['version', 'since', 'until'];

export class LocalPrompts implements Prompts {
  readonly #parts: Parts;
  readonly #tenant: string;
  readonly #shelf: Shelf;

  constructor(parts: Parts, tenant: string) {
    this.#parts = parts;
    this.#tenant = tenant;
    this.#shelf = new Shelf(parts.store.database, tenant);
  }

  list(): Promise<PromptInfo[]> {
    return this.#shelf.list();
  }

  async info(name: string): Promise<PromptInfo> {
    return this.#shelf.info(named('prompt', name));
  }

  async get(name: string, choice: PromptVersionChoice = LATEST): Promise<PromptVersion> {
    named('prompt', name);
    const number = typeof choice === 'string' ? NUMBERED.exec(choice)?.[1] : choice;
    if (number !== undefined) return this.#shelf.version(name, acceptCount('version', Number(number), 1));
    const versions = (await this.#shelf.shares(name, String(choice))).map(({ version }) => version);
    if (versions.length > 1)
      throw invalid(`"${choice}" is split between versions ${versions.join(' and ')}. Name one.`);
    return this.get(name, versions[0]);
  }

  async versions(name: string): Promise<PromptVersion[]> {
    return this.#shelf.versions(named('prompt', name));
  }

  async save(name: string, template: string, options: Parameters<Prompts['save']>[2] = {}): Promise<PromptVersion> {
    const parts = this.#parts;
    checkKeys('prompts.save', options, ['label', 'note', 'by']);
    const version = await this.#shelf.save(named('prompt', name), acceptText(parts, 'template', template) ?? '', {
      label: options.label === undefined ? undefined : acceptLabel(options.label),
      note: acceptText(parts, 'note', options.note),
      by: acceptText(parts, 'by', options.by),
    });
    return this.get(name, version);
  }

  async label(
    name: string,
    label: string,
    to: number | readonly PromptShare[],
    { by }: { by?: string } = {},
  ): Promise<PromptInfo> {
    const shares = acceptShares(typeof to === 'number' ? [{ version: to, weight: 1 }] : to);
    await this.#shelf.label(named('prompt', name), acceptLabel(label), shares, acceptText(this.#parts, 'by', by));
    return this.info(name);
  }

  async rollback(name: string, label: string, { by }: { by?: string } = {}): Promise<PromptInfo> {
    await this.#shelf.rollback(named('prompt', name), acceptLabel(label), acceptText(this.#parts, 'by', by));
    return this.info(name);
  }

  async diff(name: string, from: PromptVersionChoice, to: PromptVersionChoice): Promise<PromptDiff> {
    const [before, after] = [await this.get(name, from), await this.get(name, to)];
    const [old, now] = [before.template.split('\n'), after.template.split('\n')];
    const { diffArrays } = await import('diff');
    // Texts that have next to nothing in common would take too long to align.
    const changes = diffArrays(old, now, { maxEditLength: 2000 }) ?? [
      { value: old, added: false, removed: true },
      { value: now, added: true, removed: false },
    ];
    const lines = changes.flatMap(({ value, added, removed }): PromptDiff['lines'] =>
      value.map((text) => ({ change: added ? 'added' : removed ? 'removed' : 'same', text })),
    );
    return { from: before.version, to: after.version, lines };
  }

  async compare(name: string, options: Parameters<Prompts['compare']>[1] = {}): Promise<PromptComparison> {
    checkKeys('prompts.compare', options, [...FILTERS, 'per']);
    const per = acceptChoice('per', options.per ?? 'version', GROUPINGS);
    const { database } = this.#parts.store;
    const filter = await this.#filter(name, options);
    const sessions = await sessionsUsing(database, filter);
    const groups = await groupUses(usesOf(database, sessions.slice(0, MOST_SESSIONS), filter), per);
    return { groups, truncated: sessions.length > MOST_SESSIONS };
  }

  async calls(name: string, options: Parameters<Prompts['calls']>[1] = {}): Promise<PromptCall[]> {
    checkKeys('prompts.calls', options, [...FILTERS, 'tool', 'limit']);
    const limit = acceptCount('limit', options.limit ?? 100, 1, 10_000);
    const { database } = this.#parts.store;
    const filter = await this.#filter(name, options);
    const found: PromptCall[] = [];
    for await (const { calls } of usesOf(database, await sessionsUsing(database, filter), filter))
      if (found.push(...calls.filter(({ tool }) => tool === (options.tool ?? tool))) >= limit) break;
    return found.slice(0, limit);
  }

  async #filter(name: string, { version, since, until }: PromptFilter): Promise<UseFilter> {
    return {
      tenant: this.#tenant,
      name,
      version: (await (version === undefined ? this.info(name).then(() => undefined) : this.get(name, version)))
        ?.version,
      since: acceptTime('since', since) ?? 0,
      until: acceptTime('until', until) ?? Number.MAX_SAFE_INTEGER,
    };
  }
}

function named(kind: string, name: string): string {
  if (typeof name === 'string' && /^[\w-]{1,64}$/.test(name)) return name;
  throw invalid(`A ${kind}'s name is 1 to 64 letters, digits, "_" or "-", which ${JSON.stringify(name)} is not.`);
}

function acceptLabel(label: string): string {
  if (NUMBERED.test(named('label', label)))
    throw invalid(`The label "${label}" would read as a version. Choose a word.`);
  return label;
}

/** A version with no weight is left out, so that its sessions move on. */
function acceptShares(given: readonly PromptShare[]): PromptShare[] {
  if (!Array.isArray(given) || !given.every(isRecord))
    throw invalid('A label points at a version, or at a list of { version, weight }.');
  const shares = given.map(({ version, weight }) => {
    if (typeof weight !== 'number' || !(weight >= 0 && weight <= 1e9))
      throw invalid('A weight is a number from 0 to a billion.');
    return { version: acceptCount('version', version, 1), weight };
  });
  if (new Set(shares.map(({ version }) => version)).size < shares.length)
    throw invalid('A split names each version once.');
  if (!shares.some(({ weight }) => weight > 0)) throw invalid('A split needs a version with a weight above 0.');
  return shares.filter(({ weight }) => weight > 0).sort((a, b) => a.version - b.version);
}
