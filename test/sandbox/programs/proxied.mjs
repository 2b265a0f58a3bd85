// Makes one request through a proxy of its own, since trusted certificates can be added only when a process starts.
import { once } from 'node:events';
import { get } from 'node:http';
import { EgressProxy } from '../../../.cache/modules/sandbox/network/proxy.js';

const [socketPath, json] = process.argv.slice(2);
const network = JSON.parse(json);
const proxy = await EgressProxy.listen(socketPath, network);
const [reply] = await once(get({ socketPath, path: `http://${network.hosts[0]}/` }), 'response');
console.log(reply.statusCode);
await once(reply.resume(), 'end');
await proxy.close();
