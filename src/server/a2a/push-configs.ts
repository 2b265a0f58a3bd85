import { randomUUID } from 'node:crypto';
import type { TaskPushNotificationConfig } from '@a2a-js/sdk';
import { pushGuard } from '../../features/a2a/options.js';
import { A2ARecords, deliveryKey, type PushRecord } from '../../features/a2a/records.js';
import type { TaskView } from '../../features/a2a/task.js';
import { senderOf, wakeMail } from '../../features/a2a/wake.js';
import { acceptId, invalid } from '../../features/accept.js';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { digest } from '../../kernel/ids.js';
import { portOf } from '../../net/hosts.js';
import type { Core } from '../../runtime/core.js';

const MOST_CONFIGS = 10;
const HEADER_VALUE = /^[\x20-\x7e]{0,4096}$/;
// A commit that was under way while the sender was being made could not wake it, so it looks once more.
const SECOND_LOOK_MS = 10_000;

/** Where the news of a task is to be sent. */
export class PushConfigs {
  readonly #core: Core;
  readonly #records: A2ARecords;
  readonly #legacy: boolean;

  constructor(core: Core, legacy: boolean) {
    this.#core = core;
    this.#records = new A2ARecords(core.store.database);
    this.#legacy = legacy;
  }

  /** Refuses what is known to be bad without DNS. The addresses of a name are judged at each attempt. */
  check({ id, url, token, authentication }: TaskPushNotificationConfig): void {
    if (id) acceptId(this.#core, 'config id', id);
    const target = url.length <= 2048 && URL.canParse(url) ? new URL(url) : undefined;
    if (!target || !/^https?:$/.test(target.protocol) || target.username || target.password)
      throw invalid('A push "url" must start with http:// or https://, and hold no password.');
    if (![token, authentication?.scheme, authentication?.credentials].every((text) => HEADER_VALUE.test(text ?? '')))
      throw invalid('A push token, scheme or credential must be printable ASCII, of 4,096 characters at most.');
    const guard = pushGuard(this.#core.options.a2a);
    try {
      guard.check(target.hostname, portOf(target));
    } catch (error) {
      throw invalid(`Notifications cannot be pushed there. ${messageOf(error)}`);
    }
  }

  async add(view: TaskView, config: TaskPushNotificationConfig): Promise<TaskPushNotificationConfig> {
    this.check(config);
    const { store, catalog } = this.#core;
    const { url, token, authentication } = config;
    // An id that comes from the URL lets a message be repeated without adding a config. 0.3 goes by the task's id.
    const id = config.id || (this.#legacy ? view.id : digest(url));
    if ((await this.list(view)).filter((other) => other.id !== id).length >= MOST_CONFIGS)
      throw new PerdureError(
        'limit_exceeded',
        `A task may have ${MOST_CONFIGS} push configs at most. Delete one first.`,
      );
    const record = { id, taskKey: view.record.key, url, token, authentication, legacy: this.#legacy };
    const key = keyOf(view, id);
    await this.#records.pushes.put(view.row.tenant, key, record);
    await this.#records.deliveries.delete(view.row.tenant, deliveryKey(key));
    const secondLook = wakeMail('second look', (await catalog.now()) + SECOND_LOOK_MS);
    await store.create(senderOf(view.row), [wakeMail(`config:${randomUUID()}`), secondLook]);
    return shown(view, record);
  }

  async get(view: TaskView, id: string): Promise<TaskPushNotificationConfig> {
    const record = await this.#records.pushes.get(view.row.tenant, keyOf(view, id || view.id));
    if (record) return shown(view, record);
    throw new PerdureError('not_found', `The task has no push config "${id}".`);
  }

  async list(view: TaskView): Promise<TaskPushNotificationConfig[]> {
    const stored = await this.#records.pushes.list(view.row.tenant, prefixOf(view));
    return stored.map(({ value }) => shown(view, value));
  }

  async delete(view: TaskView, id: string): Promise<void> {
    await this.#records.pushes.delete(view.row.tenant, keyOf(view, id));
    await this.#records.deliveries.delete(view.row.tenant, deliveryKey(keyOf(view, id)));
  }
}

function prefixOf({ row, record }: TaskView): string {
  return `${row.uid}/push/${record.key}/`;
}

function keyOf(view: TaskView, id: string): string {
  return prefixOf(view) + digest(id);
}

/** Credentials go only to the receiver. */
function shown(view: TaskView, { id, url, token, authentication }: PushRecord): TaskPushNotificationConfig {
  return {
    tenant: '',
    id,
    taskId: view.id,
    url,
    token,
    authentication: authentication && { ...authentication, credentials: '' },
  };
}
