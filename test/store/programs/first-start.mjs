// Opens a store when told to, so that several processes can do it at the same moment.
import { once } from 'node:events';
import { createRuntime, workflow } from 'perdure';

console.log('ready');
await once(process.stdin, 'data');
const runtime = await createRuntime({ db: process.argv[2], agents: [workflow({ name: 'w', run: () => 1 })] });
await (await runtime.start('w')).settled();
await runtime.close();
