// Sends twenty messages to the session "shared", while also working on it.
import { once } from 'node:events';
import { createRuntime, workflow } from 'perdure';

const [db, name] = process.argv.slice(2);
const runtime = await createRuntime({ db, agents: [workflow({ name: 'echo', run: (_ctx, input) => input })] });
console.log('ready');
await once(process.stdin, 'data');
for (let n = 0; n < 20; n++) await runtime.session('shared').send(`${name} ${n}`);
await runtime.session('shared').settled();
await runtime.close();
