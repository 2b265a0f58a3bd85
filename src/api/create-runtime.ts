import { systemClock } from '../kernel/clock.js';
import type { RuntimeOptions } from '../runtime/options.js';
import type { Runtime } from './runtime.js';

/** Opens a store, and starts working on the sessions that are due in it. */
export async function createRuntime(options: RuntimeOptions = {}): Promise<Runtime> {
  // A file that only defines agents needs none of this, which is most of the package.
  const [{ startRuntime }, { leaseMsOf }, { DEFAULT_DB, openStore }] = await Promise.all([
    import('./runtime.js'),
    import('../runtime/options.js'),
    import('../store/open.js'),
  ]);
  const db = options.db ?? (process.env.PERDURE_DB || DEFAULT_DB);
  return startRuntime(options, systemClock, () => openStore(db, systemClock, leaseMsOf(options)));
}
