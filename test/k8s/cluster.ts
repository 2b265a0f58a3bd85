// A real one-node Kubernetes cluster without Docker. `startCluster` brings it up; a test file uses `currentCluster`.
import { spawn } from 'node:child_process';
import { closeSync, mkdirSync, openSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { configFiles, NODE_IP, PAUSE_IMAGE, PREPARE, STAGES } from './cluster-config.js';
import { loadImage } from './cluster-images.js';
import { createNamespaces, inside, type Namespaces } from './cluster-namespaces.js';
import { fetchTools, repository, toolsEnv } from './cluster-tools.js';
import { run, until } from './command.js';

/** Each part's output is kept here, for after a failure. */
export const LOGS = join(repository, '.cache/k8s/logs');

export type Cluster = ReturnType<typeof handle>;

function handle(namespaces: Namespaces) {
  const kubeconfig = join(namespaces.folder, 'kubeconfig');
  const client = (program: string, args: string[], input?: string) =>
    run(inside(namespaces, [program, `--kubeconfig=${kubeconfig}`, ...args]), { input });
  return {
    ...namespaces,
    kubeconfig,
    nodeIp: NODE_IP,
    kubectl: (args: string[], input?: string) => client('kubectl', args, input),
    helm: (args: string[], input?: string) => client('helm', args, input),
    get: async (args: string[]) => JSON.parse(await client('kubectl', ['get', ...args, '--output=json'])),
    apply: (...items: object[]) =>
      client('kubectl', ['apply', '--filename=-'], JSON.stringify({ apiVersion: 'v1', kind: 'List', items })),
  };
}

/** Starts programs inside the cluster's namespaces. They end with it. */
export function launch(namespaces: Namespaces, commandLines: string[]) {
  for (const command of commandLines.map((line) => line.split(/\s+/))) {
    const log = openSync(join(LOGS, `${command[0]}.log`), 'w');
    const [program = '', ...args] = inside(namespaces, command);
    spawn(program, args, { stdio: ['ignore', log, log] });
    closeSync(log);
  }
}

async function boot(cluster: Cluster) {
  mkdirSync(LOGS, { recursive: true });
  for (const [name, text] of Object.entries(configFiles(cluster.folder)))
    writeFileSync(join(cluster.folder, name), text);
  await run(inside(cluster, ['sh', '-ec', PREPARE]));
  launch(cluster, STAGES.storage);
  await until('etcd', () => run(inside(cluster, ['etcdctl', 'endpoint', 'health'])).then(() => true));
  launch(cluster, STAGES.api);
  await until('containerd', () => run(inside(cluster, ['ctr', 'version'])));
  await loadImage(cluster, PAUSE_IMAGE, { config: { Entrypoint: ['sleep', 'inf'] } });
  await until('the API server', () => cluster.kubectl(['get', '--raw=/readyz']));
  launch(cluster, STAGES.node);
  await until('the node', () => cluster.kubectl(['wait', 'node/node', '--for=condition=Ready']));
  await until('the controllers', () => cluster.get(['serviceaccount', 'default']));
}

export async function startCluster() {
  await fetchTools();
  const namespaces = await createNamespaces({ network: true });
  const cluster = handle(namespaces);
  try {
    await boot(cluster);
  } catch (cause) {
    await namespaces.close();
    throw new Error(`The cluster did not start. Its logs are in ${LOGS}.`, { cause });
  }
  return { ...cluster, close: namespaces.close };
}

/** Starts a program on the cluster's network, where it reaches the API server, Services and Pods, and nothing else. */
export function spawnOnNetwork({ pid, folder, kubeconfig }: Cluster, command: string[]) {
  const env = {
    ...process.env,
    PATH: `${process.env.PATH}:${toolsEnv.PATH}`,
    KUBECONFIG: kubeconfig,
    PERDURE_TEST_CLUSTER: JSON.stringify({ pid, folder }),
  };
  return spawn('nsenter', [`--target=${pid}`, '--net', ...command], { env, stdio: 'inherit' });
}

/** The cluster that `spawnOnNetwork` started this process for. No other cluster is ever used. */
export function currentCluster() {
  const namespaces = process.env.PERDURE_TEST_CLUSTER;
  if (!namespaces) throw new Error('These tests need their own cluster: run them with `npm run test:k8s`.');
  return handle(JSON.parse(namespaces));
}
