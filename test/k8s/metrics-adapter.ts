// Stands where KEDA or prometheus-adapter would: it answers Kubernetes' external metrics API from a real Prometheus.
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { parse } from 'yaml';
import { type Cluster, launch } from './cluster.js';
import { ALL_OPTIONS, CHART } from './release.js';

const GROUP = 'external.metrics.k8s.io';
const apiVersion = `${GROUP}/v1beta1`;
const PROMETHEUS = '127.0.0.1:9090';

/** Scrapes the namespace's Pods, with the labels that the Prometheus Operator gives them. */
function startPrometheus(cluster: Cluster, namespace: string) {
  const label = (source: string, target_label: string) => ({ source_labels: [source], target_label });
  const job = {
    job_name: 'pods',
    scrape_interval: '2s',
    kubernetes_sd_configs: [{ role: 'pod', kubeconfig_file: cluster.kubeconfig, namespaces: { names: [namespace] } }],
    relabel_configs: [label('__meta_kubernetes_namespace', 'namespace'), label('__meta_kubernetes_pod_name', 'pod')],
  };
  writeFileSync(join(cluster.folder, 'prometheus.yml'), JSON.stringify({ scrape_configs: [job] }));
  const flags = `--web.listen-address=${PROMETHEUS} --storage.tsdb.path=/var/lib/prometheus`;
  launch(cluster, [`prometheus --config.file=prometheus.yml ${flags}`]);
}

/** The queries that the chart gives KEDA, by metric. */
async function kedaQueries(cluster: Cluster, namespace: string) {
  const flags = [`--values=${ALL_OPTIONS}`, '--set=autoscaling.mode=keda', '--show-only=templates/autoscaling.yaml'];
  const { spec } = parse(await cluster.helm(['template', 'perdure', CHART, `--namespace=${namespace}`, ...flags]));
  return Object.fromEntries(spec.triggers.map(({ name, metadata }) => [name, metadata.query]));
}

async function measure(metricName: string, query: string) {
  const { data } = await (await fetch(`http://${PROMETHEUS}/api/v1/query?${new URLSearchParams({ query })}`)).json();
  const items = data.result.map(({ value }) => ({ metricName, timestamp: new Date(), value: value[1] }));
  return { apiVersion, kind: 'ExternalMetricValueList', metadata: {}, items };
}

export async function startMetricsAdapter(cluster: Cluster, namespace: string) {
  startPrometheus(cluster, namespace);
  const queries = await kedaQueries(cluster, namespace);
  const pem = (extension: string) => readFileSync(join(cluster.folder, `certs/apiserver.${extension}`));
  const server = createServer({ cert: pem('crt'), key: pem('key') }, async (request, response) => {
    const send = (body: object) => response.setHeader('content-type', 'application/json').end(JSON.stringify(body));
    const metric = /\/namespaces\/[^/]+\/(\w+)/.exec(request.url ?? '')?.[1];
    if (metric) await measure(metric, queries[metric]).then(send, () => response.writeHead(503).end());
    else if (request.url !== `/apis/${apiVersion}`) response.writeHead(404).end();
    else send({ apiVersion: 'v1', kind: 'APIResourceList', groupVersion: apiVersion, resources: [] });
  });
  await once(server.listen(0, cluster.nodeIp), 'listening');

  const metadata = { name: 'metrics-adapter', namespace: 'default' };
  const service = { ...metadata, port: (server.address() as AddressInfo).port };
  const spec = { service, group: GROUP, version: 'v1beta1', groupPriorityMinimum: 100, versionPriority: 100 };
  await cluster.apply(
    { apiVersion: 'v1', kind: 'Service', metadata, spec: { type: 'ExternalName', externalName: cluster.nodeIp } },
    {
      apiVersion: 'apiregistration.k8s.io/v1',
      kind: 'APIService',
      metadata: { name: `v1beta1.${GROUP}` },
      spec: { ...spec, insecureSkipTLSVerify: true },
    },
  );
  return {
    async close() {
      await cluster.kubectl(['delete', `apiservice/v1beta1.${GROUP}`, 'service/metrics-adapter']);
      server.close().closeAllConnections();
    },
  };
}
