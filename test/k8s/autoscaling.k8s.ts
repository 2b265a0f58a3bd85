import { randomUUID } from 'node:crypto';
import { expect, onTestFinished, test } from 'vitest';
import { startBank } from './bank.js';
import { currentCluster } from './cluster.js';
import { until } from './command.js';
import { startMetricsAdapter } from './metrics-adapter.js';
import { prepareRelease } from './release.js';

test('workers are added for a queue, kept while they are busy, and removed once they are idle', async () => {
  const cluster = currentCluster();
  const bank = await startBank(cluster.nodeIp);
  const release = await prepareRelease(cluster, 'autoscaling');
  onTestFinished(async () => {
    bank.close();
    await release.remove();
  });
  const key = randomUUID();
  const entries = [`--from-literal=url=${release.databaseUrl}`, `--from-literal=key=${key}`];
  await release.kubectl(['create', 'secret', 'generic', 'own', ...entries]);
  await release.install({
    database: { existingSecret: 'own' },
    firstKey: { existingSecret: 'own' },
    env: [{ name: 'BANK_URL', value: bank.url }],
    server: { replicas: 1 },
    worker: { concurrency: 2 },
    autoscaling: {
      mode: 'hpa',
      maxReplicas: 2,
      queuedPerWorker: 1,
      runningPerWorker: 2,
      behavior: { scaleDown: { stabilizationWindowSeconds: 4 } },
    },
  });
  const api = await release.connect(key);
  const adapter = await startMetricsAdapter(cluster, 'autoscaling');
  onTestFinished(adapter.close);

  // Two of these fill the one worker. The others can start only on a new one.
  const ids = ['a', 'b', 'c', 'd'];
  for (const id of ids) await api.call('', { id, agent: 'billing', input: 'Charge me.' });
  const charges = await Promise.all(ids.map(bank.charged));
  expect(new Set(charges.map(({ pod }) => pod)).size).toBe(2);

  const busy = await until('the autoscaler to see an empty queue', async () => {
    const { status } = await release.get('hpa/perdure-worker');
    const perWorker = status.currentMetrics.map(({ external }) => external.current.averageValue);
    return perWorker.join() === '2,0' && status;
  });
  expect(busy.desiredReplicas).toBe(2);

  for (const charge of charges) charge.reply();
  for (const id of ids) await api.reaches(id, 'completed');
  await until('a worker to be removed', async () => (await release.pods('worker')).length === 1);
  expect(ids.map((id) => bank.charges(id).length)).toEqual([1, 1, 1, 1]);
});
