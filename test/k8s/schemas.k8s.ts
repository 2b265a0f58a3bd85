import { beforeAll, expect, test } from 'vitest';
import { currentCluster } from './cluster.js';
import { ALL_OPTIONS, CHART, createNamespace } from './release.js';

const cluster = currentCluster();
beforeAll(() => createNamespace(cluster, 'schemas').then(() => {}));

/** The API server's verdict. An unknown field, or a Pod template that is not `restricted`, is an error. */
async function validate(...settings: string[]) {
  const values = [`--values=${ALL_OPTIONS}`, ...settings.map((s) => `--set=${s}`)];
  const manifests = await cluster.helm(['template', 'perdure', CHART, '--namespace=schemas', ...values]);
  const strict = ['--dry-run=server', '--validate=strict', '--warnings-as-errors'];
  return cluster.kubectl(['create', ...strict, '--output=name', '--filename=-'], manifests);
}

test('the API server accepts the chart with every option on', async () => {
  expect(await validate()).toContain('horizontalpodautoscaler.autoscaling/perdure-worker');
});

test('the same check refuses a misspelt field, and a Pod that may gain privileges', async () => {
  await expect(validate('autoscaling.behavior.scaleDwn.selectPolicy=Max')).rejects.toThrow('scaleDwn');
  await expect(validate('securityContext.allowPrivilegeEscalation=true')).rejects.toThrow('restricted');
});

test('the ScaledObject and the PodMonitor fit their definitions', async (context) => {
  const folder = process.env.PERDURE_TEST_CRDS;
  if (!folder) return context.skip('set PERDURE_TEST_CRDS to a folder with the ScaledObject and PodMonitor CRDs');
  await cluster.kubectl(['apply', '--server-side', `--filename=${folder}`]);
  await cluster.kubectl(['wait', 'crd', '--all', '--for=condition=Established']);
  const names = await validate('autoscaling.mode=keda', 'autoscaling.minReplicas=0', 'podMonitor.enabled=true');
  expect(names).toContain('scaledobject.keda.sh/perdure-worker');
  expect(names).toContain('podmonitor.monitoring.coreos.com/perdure');
});
