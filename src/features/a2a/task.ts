import { Artifact, Message, type Part, Role, type Task, TaskState, type TaskStatus } from '@a2a-js/sdk';
import { ConversationFold } from '../../conversation/fold.js';
import type { Change } from '../../conversation/items.js';
import { speaksToUser } from '../../conversation/purpose.js';
import type { Shown } from '../../definition/for-users.js';
import { type Ending, type Event, MessageDropped, type Request, TurnStarted } from '../../kernel/events.js';
import { isRecord, type Json } from '../../kernel/json.js';
import { CANCELLED } from '../../kernel/lifecycle.js';
import { DECISIONS } from '../../kernel/request.js';
import type { SessionRow } from '../../kernel/store.js';
import { toParts } from '../../net/a2a-parts.js';
import type { Core } from '../../runtime/core.js';
import { SessionLog } from '../sessions/log.js';
import { FAILED, requestForUser } from '../users/shown.js';
import { A2ARecords, mailIdOf, type TaskRecord } from './records.js';

const END_STATES = {
  completed: TaskState.TASK_STATE_COMPLETED,
  stopped: TaskState.TASK_STATE_FAILED,
  failed: TaskState.TASK_STATE_FAILED,
  cancelled: TaskState.TASK_STATE_CANCELED,
};

/**
 * A turn as A2A sees it: a fold of the log, so that any server can show it, at any time. The protocol does not let a
 * task leave a terminal state, so the fold stops at the turn's first ending, even if the turn is retried.
 */
export class TaskView {
  readonly id: string;
  readonly record: TaskRecord;
  readonly row: SessionRow;
  readonly session: SessionLog;
  readonly requests = new Map<string, Request>();
  /** The last event that has been read. */
  seq: number;
  /** When the status last changed. */
  time: number;
  started = false;
  ending: Ending | undefined;
  /** What the model attempt in hand has said so far. */
  draft = { attempt: '', text: '' };
  readonly #core: Core;
  readonly #said: { role: Role; parts: Part[]; messageId: string; answers?: string }[] = [];
  readonly #fold = new ConversationFold();
  readonly #shown: Shown | undefined;

  /** `shown` is given for a caller with the role `user`. */
  constructor(core: Core, row: SessionRow, record: TaskRecord, shown?: Shown) {
    this.#shown = shown;
    this.#core = core;
    this.row = row;
    this.record = record;
    this.id = `${record.key}.${record.contextId}`;
    this.session = new SessionLog({ core, tenant: row.tenant }, row.id);
    this.seq = record.after;
    this.time = record.createdAt;
  }

  get state(): TaskState {
    if (this.ending) return END_STATES[this.ending.status];
    if (this.requests.size > 0) return TaskState.TASK_STATE_INPUT_REQUIRED;
    return this.started ? TaskState.TASK_STATE_WORKING : TaskState.TASK_STATE_SUBMITTED;
  }

  /** It has ended, or needs input. */
  get settled(): boolean {
    return this.ending !== undefined || this.requests.size > 0;
  }

  /** Differs whenever the status does. */
  get mark(): string {
    return [this.state, ...this.requests.keys()].join(':');
  }

  /** The reply, if the output asks to be given as a message and not as an artifact. */
  get reply(): Message | undefined {
    const output = this.ending?.output;
    if (!isRecord(output) || output.a2a !== 'message') return undefined;
    return this.#message(Role.ROLE_AGENT, `${this.record.key}-end`, toParts(output.content ?? ''));
  }

  get status(): TaskStatus {
    return { state: this.state, message: this.#statusMessage(), timestamp: new Date(this.time).toISOString() };
  }

  /** The output, or the draft of it while the turn goes on. */
  get artifact(): Artifact | undefined {
    const output = this.ending ? this.ending.output : this.draft.text || undefined;
    return output === undefined || output === null || this.reply ? undefined : outputArtifact(output);
  }

  /** Reads to the end of the log. */
  async catchUp(): Promise<this> {
    for await (const event of this.session.events({ after: this.seq })) {
      if (this.ending) break;
      this.#apply(event);
    }
    if (this.requests.size === 0) return this;
    // An answer claims its request at once, but reaches the log only when a worker has read it.
    const open = new Set((await this.#core.catalog.requestsOfTree(this.row.root)).map(({ request }) => request.id));
    for (const id of this.requests.keys()) if (!open.has(id)) this.requests.delete(id);
    return this;
  }

  /** Waits for the log to grow, and reads it. False if `signal` aborted or the runtime closed first. */
  async advance(signal: AbortSignal): Promise<boolean> {
    for await (const _ of this.session.events({ after: this.seq, follow: true, signal })) {
      await this.catchUp();
      return true;
    }
    return false;
  }

  async toTask(historyLength?: number): Promise<Task> {
    const { id, status, artifact, ending } = this;
    const history = historyLength === 0 ? [] : (await this.#history()).slice(-(historyLength ?? 0));
    const metadata = ending && { stopReason: ending.stopReason };
    return { id, contextId: this.record.contextId, status, artifacts: artifact ? [artifact] : [], history, metadata };
  }

  #apply(event: Event): void {
    const before = this.mark;
    this.seq = event.seq;
    if (this.started) this.#applyInTurn(this.#fold.apply(event));
    else if (TurnStarted.is(event) || MessageDropped.is(event)) {
      if (event.data.messageId !== mailIdOf(this.record.key)) return;
      this.#said.push({ role: Role.ROLE_USER, parts: toParts(event.data.input), messageId: this.record.messageId });
      if (TurnStarted.is(event)) this.started = true;
      else this.ending = CANCELLED;
    }
    // A worker's reading of the store's clock can lag, and a status must not seem older than the one before it.
    if (this.mark !== before) this.time = Math.max(this.time, event.time);
  }

  #applyInTurn(change: Change | undefined): void {
    // A request about changed code is for operators, so the caller neither sees nor answers it.
    if (!change || ('request' in change && change.request?.kind === 'code_changed')) return;
    const { key } = this.record;
    if (change.kind === 'request_opened') {
      const request = this.#shown ? requestForUser(change.request, this.row.id, this.#shown) : change.request;
      this.requests.set(request.id, request);
      this.#said.push({ role: Role.ROLE_AGENT, parts: askingParts([request]), messageId: `${key}-${request.id}` });
    } else if (change.kind === 'request_answered') {
      const { id, decision, value = decision } = change.answer;
      this.requests.delete(id);
      const parts = toParts(value ?? 'null');
      this.#said.push({ role: Role.ROLE_USER, parts, messageId: `${key}-${id}-answer`, answers: id });
    } else if (change.kind === 'request_closed') this.requests.delete(change.id);
    else if (change.kind === 'reply_grew' && speaksToUser(change.reply.purpose)) {
      const { reply } = change;
      this.draft = { attempt: `${reply.key}#${reply.attempt}`, text: reply.text };
    } else if (change.kind === 'turn_ended') {
      const hides = this.#shown && !this.#shown.traces && change.ending.error;
      this.ending = hides ? { ...change.ending, error: FAILED } : change.ending;
      this.requests.clear();
    }
  }

  async #history(): Promise<Message[]> {
    const { answers } = new A2ARecords(this.#core.store.database);
    const { tenant, uid } = this.row;
    const bound = this.#said.length > 1 ? await answers.list(tenant, `${uid}/answer/${this.record.key}/`) : [];
    return this.#said.map(({ role, parts, messageId, answers }) => {
      const own = bound.find(({ value }) => value.requestId === answers)?.value.messageId;
      return this.#message(role, own ?? messageId, parts);
    });
  }

  #statusMessage(): Message | undefined {
    const { ending, record, requests } = this;
    const say = (name: string, parts: Part[]): Message =>
      this.#message(Role.ROLE_AGENT, `${record.key}-${name}`, parts);
    if (requests.size > 0) return say([...requests.keys()].join('-'), askingParts([...requests.values()]));
    if (ending?.status !== 'failed' && ending?.status !== 'stopped') return this.reply;
    return say('end', toParts(ending.error?.message ?? `The turn was stopped: ${ending.stopReason}.`));
  }

  #message(role: Role, messageId: string, parts: Part[]): Message {
    return { ...Message.fromJSON({ messageId, role, taskId: this.id, contextId: this.record.contextId }), parts };
  }
}

export function outputArtifact(output: Json): Artifact {
  return { ...Artifact.fromJSON({ artifactId: 'output', name: 'output' }), parts: toParts(output) };
}

/** The requests in words, for people and models, and then as data, for programs. */
function askingParts(requests: readonly Request[]): Part[] {
  const lines = requests.map(({ id, kind, args, message }) => {
    const how =
      kind === 'question' ? '' : ` ${JSON.stringify(args)} Answer with one of: ${DECISIONS[kind].join(', ')}.`;
    return `${requests.length > 1 ? `${id}: ` : ''}${message}${how}`;
  });
  if (requests.length > 1) lines.push('Answer one at a time, and start with its id, as in "ID: ANSWER".');
  return [...toParts(lines.join('\n')), ...toParts({ requests })];
}
