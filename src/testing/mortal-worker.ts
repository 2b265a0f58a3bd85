import { type Runtime, startRuntime } from '../api/runtime.js';
import type { Definition } from '../definition/definition.js';
import type { Clock } from '../kernel/clock.js';
import { PerdureError } from '../kernel/errors.js';
import type {
  ClaimQuery,
  Claims,
  Commit,
  Delivery,
  DeliveryRules,
  Hint,
  LeaseId,
  Mail,
  Receipt,
} from '../kernel/store.js';
import type { RuntimeOptions } from '../runtime/options.js';
import { Registry } from '../runtime/registry.js';
import { SqlStore } from '../store/sql-store.js';
import type { Call } from '../tool/call.js';
import type { Tool } from '../tool/tool.js';

/** Says whether the worker dies before a commit is written, or after it is written and before it is acknowledged. */
export type Fate = (commit: Commit) => 'before' | 'after' | undefined;

/** One worker's way to a store that outlives it. Once it has died, nothing more gets through. */
class MortalStore extends SqlStore {
  dead = false;
  onDeath: () => void = () => {};
  readonly #store: SqlStore;
  readonly #fate: Fate;
  readonly #underWay = new Set<Promise<unknown>>();

  constructor(store: SqlStore, clock: Clock, fate: Fate) {
    super(store.database, clock);
    this.#store = store;
    this.#fate = fate;
  }

  override commit(commit: Commit): Promise<Receipt | 'fenced'> {
    return this.whileAlive(async () => {
      const fate = this.#fate(commit);
      const receipt = fate === 'before' ? 'fenced' : await this.#store.commit(commit);
      if (!fate) return receipt;
      this.dead = true;
      this.onDeath();
      return 'fenced';
    });
  }

  override deliver(uid: string, mail: Mail, rules?: DeliveryRules): Promise<Delivery> {
    return this.whileAlive(() => this.#store.deliver(uid, mail, rules));
  }

  override claim(query: ClaimQuery): Promise<Claims> {
    return this.whileAlive(() => this.#store.claim(query));
  }

  override renew(leases: readonly LeaseId[], leaseMs: number): Promise<string[]> {
    return this.whileAlive(() => this.#store.renew(leases, leaseMs));
  }

  override onHint(listener: (hint: Hint) => void): () => void {
    return this.#store.onHint(listener);
  }

  override async close(): Promise<void> {
    this.dead = true;
  }

  async whileAlive<Result>(act: () => Result | PromiseLike<Result>): Promise<Result> {
    if (this.dead) throw new PerdureError('closed', 'The worker has crashed.');
    const acting = Promise.resolve(act());
    this.#underWay.add(acting);
    return acting.finally(() => this.#underWay.delete(acting));
  }

  async quiet(): Promise<void> {
    await Promise.allSettled(this.#underWay);
  }
}

/** A worker that dies at a chosen commit as a killed process would: it hands nothing back and reports no outcome. */
export class MortalWorker {
  readonly #runtime: Runtime;
  readonly #store: MortalStore;

  private constructor(runtime: Runtime, store: MortalStore) {
    this.#runtime = runtime;
    this.#store = store;
  }

  static async start(options: RuntimeOptions, shared: SqlStore, clock: Clock, fate: Fate): Promise<MortalWorker> {
    const store = new MortalStore(shared, clock, fate);
    const agents = [...new Registry(options.agents ?? []).all.values()].map((each) => watched(each, store));
    const worker = new MortalWorker(await startRuntime({ ...options, agents }, clock, async () => store), store);
    store.onDeath = () => {
      void worker.kill();
      shared.announce({ due: false });
    };
    return worker;
  }

  get dead(): boolean {
    return this.#store.dead;
  }

  kill(): Promise<void> {
    return this.#runtime.core.close(undefined);
  }

  /** A real crash ends the calls under way. Here they can only be aborted, so the next worker must wait them out. */
  quiet(): Promise<void> {
    return this.#store.quiet();
  }
}

/** The same definition, with its calls tied to the worker's life. Its toolkits stay open for the next worker. */
function watched(definition: Definition, store: MortalStore): Definition {
  const watch = (call: Call): Call => {
    const tool = call.tools.get(call.name);
    if (!tool) return call;
    const execute: Tool['execute'] = (args, toolCall) => store.whileAlive(() => tool.execute(args, toolCall));
    return { ...call, tools: new Map(call.tools).set(call.name, { ...tool, execute }) };
  };
  return {
    ...definition,
    members: [],
    close: undefined,
    harness: (services) =>
      definition.harness({ ...services, callTool: (turn, call) => services.callTool(turn, watch(call)) }),
  };
}
