import type { Services } from '../definition/definition.js';
import type { Relay } from '../kernel/environment.js';
import type { Harness } from '../kernel/harness.js';
import type { ToolPolicy } from '../tool/call.js';

/** @internal What features add to a runtime. They stand above the wiring, so it is handed these and imports none of them. */
export interface Extensions extends Pick<Services, 'memory' | 'rememberOnce'>, Pick<ToolPolicy, 'recorded'> {
  /** The runtime's own harnesses, such as those that send notices. */
  harnesses: readonly Harness[];
  relays: readonly Relay[];
  /** Called if the runtime has a worker, before that claims anything. */
  start(): Promise<void>;
  /** Called once the worker has stopped, while the store is still open. */
  close(gracefully: boolean): Promise<void>;
}
