// `npm run test:k8s [FILTER]`: starts a cluster, runs every test/k8s/*.k8s.ts against it, and takes it down.
import { once } from 'node:events';
import { join } from 'node:path';
import { LOGS, spawnOnNetwork, startCluster } from './cluster.js';
import { repository } from './cluster-tools.js';
import { loadPerdureImage } from './perdure-image.js';

// An exit runs the clean-up of the namespaces, which death by a signal would not.
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(130));

console.error('Starting a cluster…');
const cluster = await startCluster();
try {
  console.error('Building the image…');
  await loadPerdureImage(cluster);
  const vitest = [process.execPath, join(repository, 'node_modules/vitest/vitest.mjs'), 'run'];
  const tests = spawnOnNetwork(cluster, [...vitest, '--config=test/k8s/vitest.config.ts', ...process.argv.slice(2)]);
  process.once('exit', () => tests.kill());
  const [status] = await once(tests, 'exit');
  if (status !== 0) console.error(`The cluster's logs are in ${LOGS}.`);
  process.exitCode = status ?? 1;
} finally {
  await cluster.close();
}
