import { inputProblem } from '../agent/input.js';
import type { Definition } from '../definition/definition.js';
import type { Shown } from '../definition/for-users.js';
import type { Json } from '../kernel/json.js';
import { EVERY_TENANT } from '../store/controls.js';
import { Records } from '../store/records.js';
import type { SqlStore } from '../store/sql-store.js';
import { isStanding } from '../team/standing.js';
import type { Redaction } from '../tool/redact.js';
import { compileSchema, type JsonSchema } from '../tool/schema.js';
import type { Registry } from './registry.js';

/** What it takes to start a definition, and to serve its sessions, without being able to run it. */
export interface Startable
  extends Pick<Definition, 'name' | 'kind' | 'aliases' | 'description' | 'input' | 'checkInput'> {
  readonly forUsers?: Shown;
  readonly redactions?: readonly Redaction[];
}

type Published = Omit<Startable, 'input' | 'checkInput'> & { input?: JsonSchema };

interface Sources {
  registry: Registry;
  store: SqlStore;
  redactions: readonly Redaction[];
}

const KIND = 'agent';
const FRESH_MS = 1000;

/**
 * The agents that a process can start by name. They are its own, or, if it was given none, as a web tier is, those that
 * workers have published in the store.
 */
export class Roster {
  readonly #parts: Sources;
  #published: Startable[] = [];
  #text = '';
  #readAt = Number.NEGATIVE_INFINITY;

  constructor(parts: Sources) {
    this.#parts = parts;
  }

  /** The first is the default. */
  get all(): Startable[] {
    return [...this.#parts.registry.startable, ...this.#published];
  }

  /** By its name or an alias. */
  find(name: string): Startable | undefined {
    const own = this.#parts.registry.find(name);
    return own ?? this.#published.find((each) => each.name === name || each.aliases?.includes(name));
  }

  /** Reads what workers have published, if this process needs it and its copy is old or lacks `name`. */
  async refresh(name?: string): Promise<void> {
    const { registry, store } = this.#parts;
    if (registry.all.size > 0) return;
    const now = performance.now();
    if (now - this.#readAt < FRESH_MS && (name === undefined || this.find(name))) return;
    const records = await new Records<Published>(store.database, KIND).list(EVERY_TENANT);
    const text = JSON.stringify(records);
    if (text !== this.#text) this.#published = records.map(({ value }) => startable(value));
    this.#text = text;
    this.#readAt = now;
  }

  /** The worker that started last has the last word on a name. Entries outlast it, so that a start needs no live worker. */
  publish(): Promise<void> {
    const { registry, store, redactions } = this.#parts;
    const definitions = registry.startable.filter((each) => !isStanding(each));
    return store.database.transaction(async (sql) => {
      const records = new Records<Published>(sql, KIND);
      // In order of name, so that two workers which start together cannot deadlock.
      for (const definition of definitions.sort((a, b) => (a.name < b.name ? -1 : 1))) {
        const { name, kind, aliases, description, forUsers, input } = definition;
        const rules = [...redactions, ...(definition.redactions ?? [])];
        const entry = {
          name,
          kind,
          aliases,
          description,
          forUsers,
          input: input && { ...input.json },
          redactions: rules,
        };
        await records.put(EVERY_TENANT, name, entry);
      }
    });
  }
}

/** A rule that JSON Schema cannot state is left to the worker, which checks the input again. */
function startable({ input: json, ...rest }: Published): Startable {
  const input = json && compileSchema(`The ${rest.kind} "${rest.name}"`, json);
  async function checkInput(value: Json): Promise<string | undefined> {
    const checked = await input?.check(value);
    if (checked) return 'problem' in checked ? checked.problem : undefined;
    return rest.kind === 'agent' ? inputProblem(value) : undefined;
  }
  return { ...rest, input, checkInput };
}
