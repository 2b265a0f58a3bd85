import { createHash, randomUUID } from 'node:crypto';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { startBank } from './bank.js';
import { currentCluster } from './cluster.js';
import { until } from './command.js';
import { prepareRelease, type Release } from './release.js';

const cluster = currentCluster();
const bank = await startBank(cluster.nodeIp);
const firstKey = randomUUID();
let release: Release;
let api: Awaited<ReturnType<Release['connect']>>;

const values = (more = {}) => ({ database: { url: release.databaseUrl }, secretEnv: { BANK_URL: bank.url }, ...more });

beforeAll(async () => {
  release = await prepareRelease(cluster, 'sessions');
  await release.install(values({ firstKey: { value: firstKey } }));
  api = await release.connect(firstKey);
});

afterAll(async () => {
  bank.close();
  await release?.remove();
});

async function startCharge(id: string, agent = 'billing') {
  await api.call('', { id, agent, input: 'Charge me.' });
  return bank.charged(id);
}

async function expectChargedOnce(id: string) {
  expect(await api.reaches(id, 'completed')).toMatchObject({ output: `Paid: receipt for ${id}` });
  expect(bank.charges(id)).toHaveLength(1);
  const { events } = await api.call(`/${id}/events`);
  expect(events.map(({ seq }) => seq)).toEqual(events.map((_, index) => index + 1));
  expect(events.filter(({ type }) => type === 'tool.completed')).toHaveLength(1);
}

test('the first key opens the API, is kept in no Secret of the chart, and can be replaced', async () => {
  expect((await fetch(`${api.url}/v1/sessions`)).status).toBe(401);
  await api.call('');
  expect(await release.kubectl(['get', 'secrets', '--output=yaml'])).not.toContain(btoa(firstKey));

  const keys = async (...args: string[]) =>
    JSON.parse(await release.kubectl(['exec', 'deploy/perdure-server', '--', 'perdure', 'keys', ...args, '--json']));
  const { key } = await keys('create', '--tenant=default', '--role=operator');
  await keys('revoke', createHash('sha256').update(firstKey).digest('hex').slice(0, 12));
  await expect(api.call('')).rejects.toThrow('401');
  api = await release.connect(key);
  await api.call('');
});

test('a worker is not root, and can write neither its code nor anything but /tmp', async () => {
  const script = 'id -u; for folder in /app/agents /data /tmp; do touch $folder/x && echo $folder; done; true';
  expect(await release.kubectl(['exec', 'deploy/perdure-worker', '--', 'sh', '-c', script])).toBe('1000\n/tmp\n');
});

test('the sample agents run without a provider key', async () => {
  const command = 'perdure run agents/index.ts hello --agent echo --json'.split(' ');
  const state = JSON.parse(await release.kubectl(['exec', 'deploy/perdure-worker', '--', ...command]));
  expect(state).toMatchObject({ status: 'completed', output: 'hello' });
});

test('a worker deleted in mid-call finishes the call, and nothing is in doubt', async () => {
  const charge = await startCharge('graceful');
  const worker = (await release.pods('worker')).find(({ name }) => name === charge.pod);
  await release.kubectl(['delete', 'pod', charge.pod, '--wait=false']);
  await until('the worker to drain', async () => (await fetch(`${worker.url}/readyz`)).status === 503);
  charge.reply();

  await expectChargedOnce('graceful');
  expect(bank.lookups('graceful')).toEqual([]);
  // Well inside the grace period: a worker with nothing left to do exits.
  await release.kubectl(['wait', `pod/${charge.pod}`, '--for=delete', '--timeout=45s']);
});

test('a worker deleted by force in mid-call leaves the call to another, which reconciles it', async () => {
  const charge = await startCharge('forced');
  await release.kubectl(['delete', 'pod', charge.pod, '--force', '--grace-period=0']);

  await expectChargedOnce('forced');
  expect(bank.lookups('forced')).toMatchObject([{ key: charge.key }]);
  expect(bank.lookups('forced')[0]?.pod).not.toBe(charge.pod);
});

test('a cut call that cannot be reconciled waits for a person, through an upgrade that replaces every Pod', async () => {
  const charge = await startCharge('doubted', 'billing-blind');
  await release.kubectl(['delete', 'pod', charge.pod, '--force', '--grace-period=0']);
  const { requests } = await api.reaches('doubted', 'waiting');
  expect(requests).toMatchObject([{ kind: 'in_doubt', tool: 'charge' }]);

  const names = async () =>
    [...(await release.pods('server')), ...(await release.pods('worker'))].map((pod) => pod.name);
  const before = await names();
  let upgrading = true;
  const upgrade = release.install(values({ secretEnv: { BANK_URL: bank.url, ROTATED: 'yes' } })).finally(() => {
    upgrading = false;
  });
  const failures: unknown[] = [];
  await until('the upgrade', async () => {
    await api.call('/doubted').catch((error) => failures.push(error));
    return !upgrading;
  });
  await upgrade;
  expect(failures).toEqual([]);
  expect((await names()).filter((name) => before.includes(name))).toEqual([]);

  await api.call(`/doubted/requests/${requests[0].id}`, { decision: 'done', result: 'receipt for doubted' });
  await expectChargedOnce('doubted');
});

test('an upgrade whose migration fails changes nothing', async () => {
  const before = await release.get('deployment/perdure-worker');
  const broken = values({ database: { url: `${release.databaseUrl}_absent` }, migration: { timeoutSeconds: 10 } });
  await expect(release.install(broken)).rejects.toThrow('pre-upgrade');
  expect((await release.get('deployment/perdure-worker')).spec).toEqual(before.spec);
  expect(atob((await release.get('secret/perdure')).data.PERDURE_DB)).toBe(release.databaseUrl);
});

test('a node drain may take one server, but not both', async () => {
  const evict = (name: string) =>
    release.kubectl(
      ['create', `--raw=/api/v1/namespaces/sessions/pods/${name}/eviction`, '--filename=-'],
      JSON.stringify({ apiVersion: 'policy/v1', kind: 'Eviction', metadata: { name } }),
    );
  await until('room in the budget', async () => (await release.get('pdb/perdure-server')).status.disruptionsAllowed);
  const [first, second] = await release.pods('server');
  await cluster.kubectl(['cordon', 'node']);
  try {
    await evict(first.name);
    await expect(evict(second.name)).rejects.toThrow('disruption budget');
  } finally {
    await cluster.kubectl(['uncordon', 'node']);
  }
});
