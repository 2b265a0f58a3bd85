import type { Message } from '@a2a-js/sdk';
import { TaskNotCancelableError } from '@a2a-js/sdk/errors';
import type { Tenant } from '../../api/tenant.js';
import { hasOpenTurn } from '../../features/a2a/queries.js';
import { A2ARecords, mailIdOf, type TaskRecord } from '../../features/a2a/records.js';
import { TaskView } from '../../features/a2a/task.js';
import { acceptId, invalid } from '../../features/accept.js';
import { wasDelivered } from '../../features/inbox/queries.js';
import { sessionIfAny } from '../../features/sessions/find.js';
import { startFor } from '../../features/sessions/start.js';
import { shownIn } from '../../features/users/shown.js';
import { isPerdureError, PerdureError } from '../../kernel/errors.js';
import { digest } from '../../kernel/ids.js';
import { canonical } from '../../kernel/json.js';
import type { SessionRow } from '../../kernel/store.js';
import { fromParts } from '../../net/a2a-parts.js';
import type { Core } from '../../runtime/core.js';
import type { GuardedCall } from '../route.js';

/** One tenant's tasks with one agent. A task's id is its key, a dot, and the id of its context's session. */
export class Tasks {
  readonly core: Core;
  readonly records: A2ARecords;
  readonly tenant: Tenant;
  readonly agent: string;
  readonly by: string | undefined;

  constructor({ server, tenant, caller }: GuardedCall, agent: string) {
    this.core = server.core;
    this.records = new A2ARecords(server.core.store.database);
    this.tenant = tenant;
    this.agent = agent;
    this.by = caller.name;
  }

  async find(id: string): Promise<TaskView> {
    const [, key, contextId] = /^([\da-f]+)\.(.+)$/s.exec(id) ?? [];
    const row = await this.context(contextId);
    const record = row && (await this.records.tasks.get(this.tenant.name, `${row.uid}/${key}`));
    if (row && record?.agent === this.agent) return this.view(row, record).catchUp();
    throw new PerdureError('not_found', `There is no task "${id.slice(0, 240)}".`);
  }

  view(row: SessionRow, record: TaskRecord): TaskView {
    return new TaskView(this.core, row, record, this.tenant.scope.user && shownIn(this.core, row));
  }

  /** Undefined too if it is not the caller's to see. */
  async context(id: string | undefined): Promise<SessionRow | undefined> {
    if (id === undefined) return undefined;
    return sessionIfAny(this.tenant.scope, id).catch((error) =>
      isPerdureError(error, 'not_found') ? undefined : Promise.reject(error),
    );
  }

  /** The same when a caller sends the same message again. Callers who both count from 1 do not collide. */
  keyOf({ messageId, parts }: Message): string {
    return digest(this.agent, this.by ?? '', acceptId(this.core, 'message id', messageId), canonical(fromParts(parts)));
  }

  /** Every write here can be repeated, so a caller who got no answer sends the message again. */
  async start(message: Message): Promise<TaskView> {
    const { core, tenant, agent, by } = this;
    const key = this.keyOf(message);
    const contextId = message.contextId || `a2a-${key.slice(0, 20)}`;
    const input = fromParts(message.parts);
    const known = await this.context(contextId);
    if (!known) {
      const face = { name: 'a2a', mailId: mailIdOf(key) };
      // A message that loses the race to make the context joins it instead.
      await startFor(tenant.scope, agent, input, { id: contextId, by }, { face }).catch((error) =>
        isPerdureError(error, 'conflict') ? undefined : Promise.reject(error),
      );
    }
    const row = known ?? (await this.context(contextId));
    if (row?.harness !== agent || row.settings.own.face !== 'a2a')
      throw invalid(`The context id "${contextId}" is taken by another kind of session. Choose another, or give none.`);

    const sent = await wasDelivered(core.store.database, [row.uid], mailIdOf(key));
    if (!sent) await tenant.session(contextId).send(input, { id: mailIdOf(key).slice('m:'.length), by });
    const after = sent ? 0 : row.seq;
    const record = { agent, contextId, key, messageId: message.messageId, after, createdAt: await core.catalog.now() };
    await this.records.tasks.add(tenant.name, `${row.uid}/${key}`, record);
    core.demand(row.root);
    return this.find(`${key}.${contextId}`);
  }

  /** A cancel stops all that a session has in hand, so it is refused if another task would be the first to go. */
  async cancel(view: TaskView): Promise<void> {
    const queued = !view.started && !(await this.#isNext(view));
    await view.catchUp();
    if (view.ending) throw new TaskNotCancelableError('The task has ended.');
    if (queued && !view.started)
      throw new TaskNotCancelableError(
        'The task waits behind another in its context. Cancelling that one cancels both.',
      );
    await this.tenant.session(view.row.id).cancel({ id: `a2a:${view.record.key}`, by: this.by });
  }

  async #isNext({ row, record }: TaskView): Promise<boolean> {
    const { store } = this.core;
    const next = (await store.inbox(row.uid)).items.find(({ body }) => body.kind === 'message');
    return next?.id === mailIdOf(record.key) && !(await hasOpenTurn(store.database, row.uid));
  }
}
