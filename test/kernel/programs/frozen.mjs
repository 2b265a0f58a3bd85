// Freezes itself in the middle of an unsafe step, which finishes once the process is continued.
import { writeSync } from 'node:fs';
import { createRuntime, workflow } from 'perdure';

async function run(ctx) {
  const receipt = await ctx.step('charge', () => {
    writeSync(1, 'charging\n');
    process.kill(process.pid, 'SIGSTOP');
    return 'receipt 1';
  });
  return ctx.step('email', () => `sent ${receipt}`);
}
const runtime = await createRuntime({ db: process.argv[2], agents: [workflow({ name: 'pay', run })], leaseMs: 300 });
await runtime.start('pay', null, { id: 's' });
