// A worker with every framework's shop, to be killed. It reports each tool call, and never finishes shipping a piano.
import { writeSync } from 'node:fs';
import { createRuntime } from 'perdure';
import { shops } from './shops.mjs';

const { db, urls } = JSON.parse(process.argv[2]);
const agents = Object.entries(urls).map(([name, url]) => {
  const act = (tool, { item }) => {
    writeSync(1, `${name} ${tool} ${item}\n`);
    return tool === 'ship' && item === 'piano' ? new Promise(() => {}) : `${tool} ok`;
  };
  return shops[name](url, act, { name });
});
await createRuntime({ db, agents, leaseMs: 3000 });
setInterval(() => {}, 60_000);
