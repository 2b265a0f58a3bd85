// The back end runs as the chart's service account, so these also show that the chart's permissions are enough.
import { hash, randomBytes } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { kubernetes } from 'perdure/sandbox';
import { beforeAll, expect, test } from 'vitest';
import { parse } from 'yaml';
import { sandboxSpec } from '../../src/sandbox/spec.js';
import { sandboxConformance } from '../sandbox/conformance.js';
import { sandboxFor, shell } from '../sandbox/support.js';
import { openRuntime } from '../support/runtime.js';
import { sqliteDb } from '../support/stores.js';
import { contentsOf, folderWith, puppet, read, sh, turn, write } from '../workspace/rig.js';
import { currentCluster } from './cluster.js';
import { loadImage } from './cluster-images.js';
import { until } from './command.js';
import { CHART, createNamespace } from './release.js';

const cluster = currentCluster();
const image = 'localhost/sandbox:test';
const kubeconfig = join(cluster.folder, 'worker.kubeconfig');
const options = { image, kubeconfig, namespace: 'boxes' };
const backend = kubernetes(options);
const itemsIn = async (namespace: string, kind: string) =>
  (await cluster.get([kind, `--namespace=${namespace}`])).items;

async function allow(namespace: string, ...more: string[]) {
  const values = ['image.repository=unused,image.tag=unused,database.url=postgres://unused,firstKey.enabled=false'];
  values.push('serviceAccount.mountToken=true', 'sandboxes.enabled=true', `sandboxes.namespace=${namespace}`, ...more);
  const only = ['sandboxes', 'service-account'].map((name) => `--show-only=templates/${name}.yaml`);
  const manifests = await cluster.helm([
    'template',
    'perdure',
    CHART,
    '--namespace=workers',
    `--set=${values}`,
    ...only,
  ]);
  await cluster.kubectl(['apply', '--validate=strict', '--filename=-'], manifests);
  await until('a service account', () => cluster.get(['serviceaccount/default', `--namespace=${namespace}`]));
}

beforeAll(async () => {
  await Promise.all([loadImage(cluster, image, {}), createNamespace(cluster, 'workers')]);
  await allow('boxes');
  const token = (await cluster.kubectl(['create', 'token', 'perdure', '--namespace=workers'])).trim();
  const config = parse(await cluster.kubectl(['config', 'view', '--flatten']));
  for (const entry of config.users) entry.user = { token };
  writeFileSync(kubeconfig, JSON.stringify(config));
});

// This cluster has no cgroups, so nothing holds a Pod to its memory limit.
sandboxConformance(backend, { unenforced: ['memory'] });

test('a Pod has no token, no root and no writable system, and goes when its sandbox does', async (context) => {
  const sandbox = await sandboxFor(context, backend);
  const probes =
    'id -u; ls /var/run/secrets /run/secrets; touch /bin/x; env | grep KUBERNETES; grep CapEff /proc/self/status';
  const { stdout, stderr } = await shell(sandbox, probes);
  expect(stdout).toMatch(/^[1-6]\d{4}\nCapEff:\s+0+\n$/);
  expect(stderr).toMatch(/No such file.*No such file.*Read-only/s);
  await sandbox.destroy();
  await until('the Pods to go', async () => (await itemsIn('boxes', 'pods')).length === 0);
});

test('odd names, links, modes and large files go into a Pod and come back out', async (context) => {
  const [first, second] = [await sandboxFor(context, backend), await sandboxFor(context, backend)];
  const large = randomBytes(3_000_000);
  writeFileSync(join(first.workspace, 'large'), large);
  await first.push?.();
  const made = await shell(
    first,
    `cp large copy; mkdir -p empty/inner 'a|b'; echo x > "$(printf 'a|b/new\\nline\\377')"; echo y > ./-rf; chmod 755 ./-rf
     ln -s '/nowhere//\n' link; mkfifo pipe; echo z > locked; chmod 0 locked; : > nothing`,
  );
  expect(made).toMatchObject({ exitCode: 0, stderr: '' });
  await first.pull?.();
  const pulled = contentsOf(first.workspace);
  expect(pulled).toMatchObject({
    copy: `644 ${hash('sha256', large)}`,
    'empty/inner': '755/',
    'a|b/new\nline\xff': '644 x\n',
    '-rf': '755 y\n',
    link: '-> /nowhere//\n',
    locked: '400 z\n',
    nothing: '644 ',
  });
  expect(pulled).not.toHaveProperty('pipe');
  await first.push?.();
  await shell(first, 'rm -r empty copy; echo w > ./-rf; cat a?b/* > seen; readlink link >> seen');
  await first.pull?.();
  expect(readFileSync(join(first.workspace, 'seen'), 'utf8')).toBe('x\n/nowhere//\n\n');
  expect(contentsOf(first.workspace)['-rf']).toBe('755 w\n');
  expect(contentsOf(first.workspace)).not.toHaveProperty('copy');
  expect((await shell(second, 'ls -A')).stdout).toBe('');
});

test('a session keeps its files through a deleted Pod and on another worker, and warm Pods go with the runtime', async () => {
  const db = sqliteDb();
  const tools = {
    backend: 'kubernetes',
    kubernetes: options,
    warm: 1,
    seed: { folder: folderWith({ log: 'seed\n' }) },
  } as const;
  const first = await openRuntime({ db, agents: [puppet(tools)] });
  await turn(first, 's', sh('echo one >> log'), write('d/more', 'two\n'), sh('cat d/more >> log'));
  await cluster.kubectl(['delete', 'pods', '--all', '--namespace=boxes']);
  await turn(first, 's', sh('echo three >> log'));
  await first.close();
  await until('the Pods to go', async () => (await itemsIn('boxes', 'pods')).length === 0);
  const second = await openRuntime({ db, agents: [puppet(tools)] });
  expect((await turn(second, 's', sh('echo four >> log'), read('log')))[1]).toBe('seed\none\ntwo\nthree\nfour\n');
});

test('a runtime class is asked for, and no code runs if the cluster lacks it', async (context) => {
  const missing = kubernetes({ ...options, runtimeClassName: 'gvisor' });
  await expect(missing.create(sandboxSpec())).rejects.toThrow('RuntimeClass "gvisor" not found');
  await cluster.apply({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'plain' },
    handler: 'runc',
  });
  await sandboxFor(context, kubernetes({ ...options, runtimeClassName: 'plain' }));
  expect((await itemsIn('boxes', 'pods')).map(({ spec }) => spec.runtimeClassName)).toContain('plain');
});

test('a namespace gets a policy that denies all, and one that allows something is refused', async (context) => {
  await createNamespace(cluster, 'bare');
  await until('a service account', () => cluster.get(['serviceaccount/default', '--namespace=bare']));
  await expect(kubernetes({ ...options, namespace: 'bare' }).create(sandboxSpec())).rejects.toThrow('forbidden');
  const asAdmin = kubernetes({ image, namespace: 'bare', kubeconfig: cluster.kubeconfig });
  await sandboxFor(context, asAdmin);
  expect((await itemsIn('bare', 'networkpolicies')).map(({ spec }) => spec)).toEqual([
    {
      podSelector: { matchLabels: { 'app.kubernetes.io/name': 'perdure-sandbox' } },
      policyTypes: ['Ingress', 'Egress'],
    },
  ]);
  const spec = { podSelector: {}, policyTypes: ['Egress'], egress: [{}] };
  await cluster.apply({
    apiVersion: 'networking.k8s.io/v1',
    kind: 'NetworkPolicy',
    metadata: { name: 'open', namespace: 'bare' },
    spec,
  });
  await expect(asAdmin.create(sandboxSpec())).rejects.toThrow('"open" gives it a network');
});

test("a claim fits Agent Sandbox's definitions, and the Pod that it is given is used only if isolated", async (context) => {
  const folder = process.env.PERDURE_TEST_AGENT_SANDBOX_CRDS;
  if (!folder)
    return context.skip("set PERDURE_TEST_AGENT_SANDBOX_CRDS to the k8s/crds folder of Agent Sandbox's source");
  await cluster.kubectl(['apply', '--server-side', `--filename=${folder}`]);
  await cluster.kubectl(['wait', 'crd', '--all', '--for=condition=Established']);
  const namespace = 'claims';
  await allow(namespace, 'sandboxes.agentSandbox=true');
  const guide = readFileSync(join(import.meta.dirname, '../../docs/sandboxes.md'), 'utf8');
  const documented = /```yaml\n(apiVersion: extensions.*?)```/s.exec(guide)?.[1] ?? '';
  await cluster.kubectl(['apply', '--validate=strict', `--namespace=${namespace}`, '--filename=-'], documented);
  const [{ spec: template }] = await itemsIn(namespace, 'sandboxtemplates');

  /** Does the controller's part: gives the one open claim a Sandbox, which has adopted a Pod from the template. */
  async function serve(name: string, changes: object) {
    const claim = await until('a claim', async () => (await itemsIn(namespace, 'sandboxclaims'))[0]);
    const { containers, ...rest } = template.podTemplate.spec;
    const spec = { ...rest, runtimeClassName: undefined, containers: [{ ...containers[0], image }], ...changes };
    const annotations = { 'agents.x-k8s.io/pod-name': `${name}-pod` };
    await cluster.apply(
      { apiVersion: 'v1', kind: 'Pod', metadata: { name: `${name}-pod`, namespace }, spec },
      {
        apiVersion: 'agents.x-k8s.io/v1beta1',
        kind: 'Sandbox',
        metadata: { name, namespace, annotations },
        spec: { podTemplate: { spec } },
      },
    );
    const patch = [
      '--subresource=status',
      '--type=merge',
      `--patch=${JSON.stringify({ status: { sandbox: { name } } })}`,
    ];
    await cluster.kubectl(['patch', 'sandboxclaim', claim.metadata.name, `--namespace=${namespace}`, ...patch]);
    return claim;
  }

  const claiming = kubernetes({ kubeconfig, namespace, warmPool: 'coder' });
  const [sandbox, claim] = await Promise.all([claiming.create(sandboxSpec()), serve('good', {})]);
  // The API server drops a field that the definition lacks.
  expect(claim.spec).toMatchObject({
    warmPoolRef: { name: 'coder' },
    lifecycle: { shutdownPolicy: 'Delete', shutdownTime: expect.any(String) },
  });
  expect((await shell(sandbox, 'hostname')).stdout).toBe('good-pod\n');
  await sandbox.destroy();
  const refused = expect(claiming.create(sandboxSpec())).rejects.toThrow('automountServiceAccountToken');
  await Promise.all([refused, serve('bad', { automountServiceAccountToken: true })]);
  expect(await itemsIn(namespace, 'sandboxclaims')).toEqual([]);
  await cluster.kubectl(['delete', 'pods', '--all', `--namespace=${namespace}`, '--wait=false']);
});
