import { A2A_CONTENT_TYPE, StreamResponse } from '@a2a-js/sdk';
import { V03PushNotificationSerializer } from '@a2a-js/sdk/compat/v0_3/server';
import { isPerdureError, messageOf, PerdureError } from '../../kernel/errors.js';
import type { SessionRow } from '../../kernel/store.js';
import { guardedRequest } from '../../net/request.js';
import type { Core } from '../../runtime/core.js';
import type { StoredRecord } from '../../store/records.js';
import type { Failure } from '../notices/notify.js';
import { pushGuard } from './options.js';
import { A2ARecords, deliveryKey, type PushRecord } from './records.js';
import { TaskView } from './task.js';
import { wakeMail } from './wake.js';

const RETRY_SECONDS = [5, 30, 300, 1800, 7200, 18_000, 36_000];
const ATTEMPT_MS = 15_000;

/** Makes one attempt for each config of the sender's context that is owed one, and returns what went wrong. */
export async function deliverAll(core: Core, sender: SessionRow, signal: AbortSignal): Promise<string[]> {
  const context = await core.catalog.byUid(sender.root);
  if (!context) return [];
  const { pushes } = new A2ARecords(core.store.database);
  const configs = await pushes.list(context.tenant, `${context.uid}/push/`);
  try {
    const problems = await Promise.all(configs.map((config) => deliver(core, context, sender, config, signal)));
    return problems.flatMap((problem) => problem ?? []);
  } catch (error) {
    // No later event may come to wake the sender, so the step must count as cut off, and run again.
    throw new PerdureError('outcome_unknown', messageOf(error));
  }
}

async function deliver(
  core: Core,
  context: SessionRow,
  sender: SessionRow,
  { tenant, key, value: config }: StoredRecord<PushRecord>,
  signal: AbortSignal,
): Promise<string | undefined> {
  const { tasks, deliveries } = new A2ARecords(core.store.database);
  const last = await deliveries.get(tenant, deliveryKey(key));
  if (last?.status === 'ended' && last.retryAt === undefined) return undefined;
  const record = await tasks.get(tenant, `${context.uid}/${config.taskKey}`);
  const view = record && (await new TaskView(core, context, record).catchUp());
  if (!view?.settled) return undefined;

  const status = view.ending ? 'ended' : view.mark;
  const earlier = last?.status === status ? last : { attempts: 0, retryAt: 0 };
  const wakeAt = (at: number): Promise<unknown> => core.store.deliver(sender.uid, wakeMail(`retry:${at}`, at));
  if (earlier.retryAt === undefined) return undefined;
  // The wake-up is asked for again, since a crash may have come between the record and the mail.
  if (earlier.retryAt > (await core.catalog.now())) return void (await wakeAt(earlier.retryAt));

  const failure = await post(core, config, view, signal);
  signal.throwIfAborted();
  const { retrySeconds = RETRY_SECONDS } = core.options.a2a ?? {};
  const seconds = failure && !failure.final ? retrySeconds[earlier.attempts] : undefined;
  const retryAt = seconds === undefined ? undefined : Math.ceil((await core.catalog.now()) + seconds * 1000);
  await deliveries.put(tenant, deliveryKey(key), { status, attempts: earlier.attempts + 1, retryAt });
  if (retryAt !== undefined) await wakeAt(retryAt);
  return (
    failure && `Config "${config.id}": ${failure.problem} ${retryAt ? 'Another attempt follows.' : 'It is given up.'}`
  );
}

async function post(core: Core, config: PushRecord, view: TaskView, signal: AbortSignal): Promise<Failure | undefined> {
  const { url, token, authentication, legacy } = config;
  const news: StreamResponse = { payload: { $case: 'task', value: await view.toTask(0) } };
  const { body, contentType } = legacy
    ? new V03PushNotificationSerializer().serialize(news)
    : { body: JSON.stringify(StreamResponse.toJSON(news)), contentType: A2A_CONTENT_TYPE };
  const headers = {
    'content-type': contentType,
    ...(token && { 'x-a2a-notification-token': token }),
    ...(authentication?.credentials && { authorization: `${authentication.scheme} ${authentication.credentials}` }),
  };
  const timeout = AbortSignal.timeout(ATTEMPT_MS);
  try {
    const { status } = await guardedRequest(pushGuard(core.options.a2a), {
      method: 'POST',
      url: new URL(url),
      headers,
      body,
      maxBytes: 0,
      signal: AbortSignal.any([signal, timeout]),
    });
    return status >= 200 && status < 300
      ? undefined
      : { problem: `The receiver answered ${status}.`, final: status === 410 };
  } catch (error) {
    // Reading `timeout` here also keeps it from being collected before it fires.
    const problem = timeout.aborted ? 'The receiver took too long.' : messageOf(error);
    return { problem, final: isPerdureError(error, 'forbidden') };
  }
}
