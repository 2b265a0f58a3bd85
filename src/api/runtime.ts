import { checkA2AOptions } from '../features/a2a/options.js';
import { startStanding } from '../features/standing.js';
import { SwitchesHandle } from '../handles/switches.js';
import type { Clock } from '../kernel/clock.js';
import { Core } from '../runtime/core.js';
import { checkRuntimeOptions, type RuntimeOptions } from '../runtime/options.js';
import { Registry } from '../runtime/registry.js';
import { type Backup, backUp } from '../store/backup.js';
import { EVERY_TENANT } from '../store/controls.js';
import type { SqlStore } from '../store/sql-store.js';
import { extensionsOf } from './extensions.js';
import { DEFAULT_TENANT, Tenant } from './tenant.js';
import { localTransport } from './transport.js';

/** A store with a worker on it. Its own methods act for the default tenant. */
export class Runtime extends Tenant {
  /** Turns a tool or an agent off for every tenant, and lists what is off in any. */
  readonly globalSwitches: SwitchesHandle = new SwitchesHandle(
    localTransport({ core: this.core, tenant: EVERY_TENANT }),
  );

  tenant(name: string): Tenant {
    return new Tenant(this.core, name);
  }

  /** Copies a SQLite store, with all of its tenants, while it is in use. An existing file is replaced only with `force`. */
  backup(path: string, options: { force?: boolean } = {}): Promise<Backup> {
    return backUp(this.core.store.database, path, options.force === true);
  }

  /**
   * Stops taking sessions, gives calls under way `graceSeconds` (default 3) to finish, and hands the rest back for
   * another worker. Until then the runtime keeps the process alive.
   */
  close({ graceSeconds = 3 }: { graceSeconds?: number } = {}): Promise<void> {
    return this.core.close(graceSeconds * 1000);
  }
}

/** @internal `createRuntime` with its clock and store supplied, so that tests can put faults in both. */
export async function startRuntime(
  options: RuntimeOptions,
  clock: Clock,
  open: () => Promise<SqlStore>,
): Promise<Runtime> {
  checkRuntimeOptions(options);
  if (options.a2a !== undefined) checkA2AOptions(options.a2a);
  const registry = new Registry(options.agents ?? []);
  const store = await open();
  let core: Core | undefined;
  try {
    core = new Core(options, registry, store, clock, extensionsOf);
    await core.start();
    await startStanding(core, DEFAULT_TENANT);
    return new Runtime(core, DEFAULT_TENANT);
  } catch (error) {
    await (core ? core.close(undefined) : store.close());
    throw error;
  }
}
