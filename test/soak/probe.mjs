// Preloaded into the server, to answer each message with what only the process itself can know.
import { setTimeout as pause } from 'node:timers/promises';
import { getHeapSpaceStatistics } from 'node:v8';

process.on('message', async () => {
  // Finalizers run between collections, and let go of more.
  globalThis.gc();
  await pause(10);
  globalThis.gc();
  // Compiled code comes and goes as V8 sees fit.
  const data = getHeapSpaceStatistics().filter(({ space_name }) => !space_name.startsWith('code'));
  const { rss, external } = process.memoryUsage();
  const { user, system } = process.cpuUsage();
  const heap = data.reduce((sum, space) => sum + space.space_used_size, 0);
  process.send({ heap, external, rss, cpuMs: (user + system) / 1000 });
});
// The server must still end by itself once it has drained.
process.channel?.unref();
