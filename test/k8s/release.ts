// The chart, installed in a namespace of its own that admits only Pods which meet the `restricted` standard.
import { join } from 'node:path';
import type { Cluster } from './cluster.js';
import { repository } from './cluster-tools.js';
import { until } from './command.js';
import { IMAGE } from './perdure-image.js';
import { startPostgres } from './postgres.js';

export const CHART = join(repository, 'deploy/helm/perdure');
export const ALL_OPTIONS = join(repository, 'test/k8s/all-options.yaml');

const DEFAULTS = [
  `image.repository=${IMAGE.repository},image.tag=${IMAGE.tag},agentFile=agents/billing.ts`,
  // So that all fit on a small node.
  ...['server', 'worker', 'migration'].map((part) => `${part}.resources.requests.cpu=10m`),
];

export type Release = Awaited<ReturnType<typeof prepareRelease>>;

export function createNamespace(cluster: Cluster, name: string, standard = 'restricted') {
  const labels = { 'pod-security.kubernetes.io/enforce': standard, 'pod-security.kubernetes.io/warn': standard };
  return cluster.apply({ apiVersion: 'v1', kind: 'Namespace', metadata: { name, labels } });
}

/** Makes the namespace and a new database. `install` then installs or upgrades. */
export async function prepareRelease(cluster: Cluster, namespace: string) {
  await createNamespace(cluster, namespace);
  await createNamespace(cluster, `${namespace}-data`, 'baseline');
  await until('a service account', () => cluster.get(['serviceaccount/default', `--namespace=${namespace}-data`]));
  const databaseUrl = await startPostgres(cluster, `${namespace}-data`);
  const scope = `--namespace=${namespace}`;
  const kubectl = (args: string[], input?: string) => cluster.kubectl([scope, ...args], input);
  const get = (...args: string[]) => cluster.get([scope, ...args]);

  return {
    databaseUrl,
    kubectl,
    get,
    async install(values: object) {
      const flags = [`--set=${DEFAULTS.join()}`, '--values=-', '--wait', '--timeout=4m'];
      await cluster.helm(['upgrade', '--install', 'perdure', CHART, scope, ...flags], JSON.stringify(values));
    },
    async pods(component: string) {
      const { items } = await get('pods', `--selector=app.kubernetes.io/component=${component}`);
      return items
        .filter(({ metadata }) => !metadata.deletionTimestamp)
        .map(({ metadata, status }) => ({ name: metadata.name, url: `http://${status.podIP}:7700` }));
    },
    /** A client that goes through the Service. */
    connect: async (key: string) => client(`http://${(await get('service/perdure')).spec.clusterIP}`, key),
    async remove() {
      await kubectl(['delete', 'deployments,jobs,pods', '--all', '--force', '--grace-period=0']);
      await cluster.kubectl(['delete', 'namespace', namespace, `${namespace}-data`, '--wait=false']);
    },
  };
}

function client(url: string, key: string) {
  async function call(path: string, body?: object) {
    const response = await fetch(`${url}/v1/sessions${path}`, {
      method: body ? 'POST' : 'GET',
      headers: { authorization: `Bearer ${key}`, 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });
    const text = await response.text();
    if (!response.ok) throw new Error(`${path} gave ${response.status}: ${text}`);
    return text && JSON.parse(text);
  }
  const reaches = (id: string, status: string) =>
    until(`${id} to be ${status}`, () => call(`/${id}`).then((state) => state.status === status && state));
  return { url, call, reaches };
}
