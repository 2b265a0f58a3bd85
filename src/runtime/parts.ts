import type { Clock } from '../kernel/clock.js';
import type { Memories } from '../memory/memories.js';
import type { Budgets } from '../store/budgets.js';
import type { Catalog } from '../store/catalog.js';
import type { Controls } from '../store/controls.js';
import type { SqlStore } from '../store/sql-store.js';
import type { Redaction } from '../tool/redact.js';
import type { InputLimits, RuntimeOptions } from './options.js';
import type { Registry } from './registry.js';
import type { Roster } from './roster.js';
import type { Secrets } from './secrets.js';

/** What a runtime is made of, before any of it runs. */
export interface Parts {
  readonly options: RuntimeOptions;
  readonly limits: Required<InputLimits>;
  readonly clock: Clock;
  readonly store: SqlStore;
  readonly catalog: Catalog;
  readonly controls: Controls;
  readonly budgets: Budgets;
  readonly memories: Memories;
  readonly registry: Registry;
  readonly roster: Roster;
  readonly secrets: Secrets;
  /** Redactions from the guardrails given to `createRuntime`. */
  readonly redactions: readonly Redaction[];
}
