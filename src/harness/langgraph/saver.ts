import { isDeepStrictEqual } from 'node:util';
import type { RunnableConfig } from '@langchain/core/runnables';
import {
  BaseCheckpointSaver,
  type ChannelVersions,
  type Checkpoint,
  type CheckpointListOptions,
  type CheckpointMetadata,
  type CheckpointPendingWrite,
  type CheckpointTuple,
  compareWritesSortKeys,
  getCheckpointId,
  maxChannelVersion,
  type PendingWrite,
  TASKS,
  WRITES_IDX_MAP,
} from '@langchain/langgraph-checkpoint';
import {
  type Cell,
  type GraphAddress,
  GraphCheckpoint,
  GraphCleared,
  type GraphSaved,
  type GraphValue,
  GraphWrites,
  type NewEvent,
  PerdureError,
} from '../adapter.js';
import { Lists } from './lists.js';
import { type GraphState, keyOf } from './state.js';

/** The part of a turn that checkpoints need. */
export interface GraphLog {
  readonly sessionId: string;
  readonly state: GraphState;
  record(event: NewEvent): void;
}

/**
 * LangGraph's checkpoints as events of a session. It waits for no commit: whatever acts on the world commits first,
 * and the log keeps its order.
 */
export class LogSaver extends BaseCheckpointSaver {
  readonly #log: GraphLog;
  readonly #lists: Lists;
  readonly #onWrites: ((task: string) => void) | undefined;

  /** `onWrites` is told of each task whose writes have been recorded. */
  constructor(log: GraphLog, onWrites?: (task: string) => void) {
    super();
    this.#onWrites = onWrites;
    this.#log = log;
    this.#lists = new Lists(() => log.state.cells);
  }

  async getTuple(config: RunnableConfig): Promise<CheckpointTuple | undefined> {
    if (config.configurable?.thread_id === undefined) return undefined;
    const { thread, namespace, id } = this.#addressOf(config);
    const saved = id ? this.#log.state.checkpoints[keyOf(thread, namespace, id)] : this.#find(thread, namespace)[0];
    return saved && this.#tuple(saved);
  }

  async *list(config: RunnableConfig, options: CheckpointListOptions = {}): AsyncGenerator<CheckpointTuple> {
    const { thread_id, checkpoint_ns, checkpoint_id } = config.configurable ?? {};
    const before = options.before?.configurable?.checkpoint_id;
    let room = options.limit ?? Number.POSITIVE_INFINITY;
    for (const saved of this.#find(thread_id && this.#addressOf(config).thread, checkpoint_ns)) {
      if ((checkpoint_id && saved.id !== checkpoint_id) || (before && saved.id >= before)) continue;
      const metadata = await this.#load<Record<string, unknown>>(saved.metadata);
      if (Object.entries(options.filter ?? {}).some(([name, value]) => !isDeepStrictEqual(metadata[name], value)))
        continue;
      if (room-- <= 0) return;
      yield await this.#tuple(saved);
    }
  }

  async put(
    config: RunnableConfig,
    { channel_values, ...checkpoint }: Checkpoint,
    metadata: CheckpointMetadata,
    newVersions: ChannelVersions,
  ): Promise<RunnableConfig> {
    const { id: parent, ...place } = this.#addressOf(config);
    const changed = Object.entries(newVersions).map(async ([channel, version]) => ({
      channel,
      version,
      dumped: Object.hasOwn(channel_values, channel) ? await this.serde.dumpsTyped(channel_values[channel]) : undefined,
    }));
    const [head, about, values] = await Promise.all([
      this.serde.dumpsTyped(checkpoint),
      this.serde.dumpsTyped(metadata),
      Promise.all(changed),
    ]);
    const cells: Cell[] = [];
    const address = { ...place, id: checkpoint.id };
    this.#log.record(
      GraphCheckpoint({
        ...address,
        parent: parent || undefined,
        checkpoint: this.#pack(head, cells),
        metadata: this.#pack(about, cells),
        values: values.map(({ dumped, ...rest }) => ({ ...rest, value: dumped && this.#pack(dumped, cells) })),
        cells,
      }),
    );
    return this.#configOf(address);
  }

  async putWrites(config: RunnableConfig, pending: PendingWrite[], task: string, path = ''): Promise<void> {
    const address = this.#addressOf(config);
    if (!address.id) throw new PerdureError('invalid_input', 'Writes need a "checkpoint_id" in "configurable".');
    const all = await Promise.all(
      pending.map(async ([channel, value]) => ({ channel, dumped: await this.serde.dumpsTyped(value) })),
    );
    const cells: Cell[] = [];
    const writes = all.map(({ channel, dumped }, position) => {
      return { task, path, index: WRITES_IDX_MAP[channel] ?? position, channel, value: this.#pack(dumped, cells) };
    });
    this.#log.record(GraphWrites({ ...address, task, writes, cells }));
    this.#onWrites?.(task);
  }

  async deleteThread(thread_id: string): Promise<void> {
    this.#log.record(GraphCleared({ thread: this.#addressOf({ configurable: { thread_id } }).thread }));
  }

  /** The session's own thread is stored without its name, since a fork reads it under another. */
  #addressOf(config: RunnableConfig): GraphAddress {
    const { thread_id, checkpoint_ns = '' } = config.configurable ?? {};
    if (thread_id === undefined)
      throw new PerdureError('invalid_input', 'A checkpoint needs a "thread_id" in "configurable".');
    const thread = thread_id === this.#log.sessionId ? '' : String(thread_id);
    return { thread, namespace: checkpoint_ns, id: getCheckpointId(config) };
  }

  #configOf({ thread, namespace, id }: GraphAddress): RunnableConfig {
    return { configurable: { thread_id: thread || this.#log.sessionId, checkpoint_ns: namespace, checkpoint_id: id } };
  }

  /** Latest first. Ids hold the time of the worker that made them, so the log's order is the one to trust. */
  #find(thread: string | undefined, namespace: string | undefined): GraphSaved[] {
    return Object.values(this.#log.state.checkpoints)
      .filter(
        (saved) => (thread ?? saved.thread) === saved.thread && (namespace ?? saved.namespace) === saved.namespace,
      )
      .reverse();
  }

  async #tuple(saved: GraphSaved): Promise<CheckpointTuple> {
    const checkpoint: Checkpoint = { ...(await this.#load<Checkpoint>(saved.checkpoint)), channel_values: {} };
    const versions = checkpoint.channel_versions;
    for (const [channel, version] of Object.entries(versions)) {
      const value = this.#log.state.values[keyOf(saved.thread, saved.namespace, channel, version)];
      if (value) checkpoint.channel_values[channel] = await this.#load(value);
    }
    const parent = saved.parent === undefined ? undefined : { ...saved, id: saved.parent };
    // Before format 4, the sends that are due were among the parent's writes.
    if (parent && checkpoint.v < 4) {
      const sends = (await this.#writesOf(parent)).filter(([, channel]) => channel === TASKS);
      checkpoint.channel_values[TASKS] = sends.map(([, , send]) => send);
      versions[TASKS] = maxChannelVersion(this.getNextVersion(undefined), ...Object.values(versions));
    }
    return {
      config: this.#configOf(saved),
      checkpoint,
      metadata: await this.#load<CheckpointMetadata>(saved.metadata),
      pendingWrites: await this.#writesOf(saved),
      ...(parent && { parentConfig: this.#configOf(parent) }),
    };
  }

  #writesOf({ thread, namespace, id }: GraphAddress): Promise<CheckpointPendingWrite[]> {
    const writes = (this.#log.state.writes[keyOf(thread, namespace, id)] ?? []).toSorted((a, b) =>
      compareWritesSortKeys([a.path, a.task, a.index], [b.path, b.task, b.index]),
    );
    return Promise.all(writes.map(async ({ task, channel, value }) => [task, channel, await this.#load(value)]));
  }

  #pack([type, bytes]: [string, Uint8Array], cells: Cell[]): GraphValue {
    const buffer = Buffer.from(bytes);
    if (type !== 'json') return { type, base64: buffer.toString('base64') };
    return { json: this.#lists.pack(JSON.parse(buffer.toString()), cells) };
  }

  #load<Loaded>(value: GraphValue): Promise<Loaded> {
    if ('json' in value) return this.serde.loadsTyped('json', JSON.stringify(this.#lists.unpack(value.json)));
    return this.serde.loadsTyped(value.type, new Uint8Array(Buffer.from(value.base64, 'base64')));
  }
}
