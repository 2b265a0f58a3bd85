// The server of streams.bench.mjs, in a process of its own so that its memory can be read. It answers each message with a measurement.
import { createRuntime, workflow } from '../dist/index.js';
import { serve } from '../dist/server/index.js';

const [db, count] = process.argv.slice(2);
const echo = workflow({ name: 'echo', run: async (_ctx, input) => input });
const runtime = await createRuntime({ db, agents: [echo] });
const sessions = await Promise.all(Array.from({ length: Number(count) }, () => runtime.start('echo', '')));
const states = [];
for (const session of sessions) states.push(await session.settled());
const { url } = await serve(runtime, { port: 0, log: { level: 'error' } });

process.on('message', () => {
  const { user, system } = process.cpuUsage();
  globalThis.gc();
  process.send({ ...process.memoryUsage(), cpuMs: (user + system) / 1000 });
});
process.on('disconnect', () => process.exit());
process.send({ url, states });
