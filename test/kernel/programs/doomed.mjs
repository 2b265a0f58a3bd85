// Runs the given sessions, and kills itself before or after its nth effect. Told neither, it waits to be killed.
import { createRuntime } from 'perdure';
import { shop } from './shop.mjs';

const { db, ledger, ids, when, nth } = JSON.parse(process.argv[2]);
let count = 0;
const at = (point) => {
  if (point === when && ++count === nth) process.kill(process.pid, 'SIGKILL');
};
const runtime = await createRuntime({ db, agents: [shop(ledger, at)], leaseMs: 300, worker: { onDemand: true } });
console.log('ready');
await Promise.all(ids.map((id) => runtime.session(id).settled()));
// On a busy machine the short lease may run out, and the sessions then settle in doubt before the nth effect.
process.kill(process.pid, 'SIGKILL');
