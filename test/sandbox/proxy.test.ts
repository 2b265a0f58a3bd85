import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { type RequestOptions, request } from 'node:http';
import { createServer } from 'node:https';
import { type AddressInfo, connect } from 'node:net';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { text } from 'node:stream/consumers';
import fc from 'fast-check';
import { expect, onTestFinished, test } from 'vitest';
import type { SandboxNetwork } from '../../src/sandbox/backend.js';
import { masking } from '../../src/sandbox/network/credentials.js';
import { EgressProxy, MAX_REQUESTS, readNetwork } from '../../src/sandbox/network/proxy.js';
import { startProcess } from '../support/cli.js';
import { need } from '../support/needs.js';
import { findProgram } from '../support/postgres-server.js';
import { tempDir } from '../support/stores.js';
import { listener } from './support.js';

const TOKEN = 'dummy-token-0123456789';

async function proxyFor(network: SandboxNetwork) {
  const socketPath = join(tempDir(), 'proxy');
  const proxy = await EgressProxy.listen(socketPath, network);
  onTestFinished(() => proxy.close());
  const ask = async (path: string, options: RequestOptions = {}, body?: string) => {
    const [reply] = await once(request({ socketPath, path, agent: false, ...options }).end(body), 'response');
    return { status: reply.statusCode, headers: reply.headers, body: await text(reply) };
  };
  const raw = (bytes: string) => {
    const socket = connect(socketPath);
    socket.write(bytes);
    return text(socket);
  };
  return { proxy, ask, raw };
}

test('a request is passed on with its body, under the name that was checked', async () => {
  const { host } = await listener(async (request, response) =>
    response.writeHead(201).end(`${request.headers.host} ${request.url} ${await text(request)}`),
  );
  const { proxy, ask } = await proxyFor({ hosts: [host] });
  const reply = await ask(`http://me:pw@${host}//x/y?q=1`, { method: 'POST', headers: { host: 'other.test' } }, 'sent');
  expect(reply).toMatchObject({ status: 201, body: `${host} //x/y?q=1 sent` });
  expect(proxy.endCommand()).toEqual([{ method: 'POST', target: `http://${host}//x/y`, status: 201 }]);
  expect(proxy.endCommand()).toEqual([]);
});

test('a private address is refused unless it is named, for requests and tunnels alike', async () => {
  const { host, port, seen } = await listener();
  const tunnel = `CONNECT ${host} HTTP/1.1\r\n\r\nGET / HTTP/1.0\r\n\r\n`;
  const open = await proxyFor({ hosts: ['*'] });
  for (const name of ['127.0.0.1', 'localhost', '0x7f.1'])
    expect(await open.ask(`http://${name}:${port}/`)).toMatchObject({
      status: 403,
      body: expect.stringMatching(/loopback/),
    });
  expect(await open.raw(tunnel)).toMatch(/^HTTP\/1.1 403 .*loopback/s);
  expect(seen.connections).toBe(0);

  const named = await proxyFor({ hosts: ['*'], privateAddresses: ['127.0.0.0/8'] });
  expect(await named.raw(tunnel)).toMatch(/^HTTP\/1.1 200 .*reached$/s);
  expect(named.proxy.endCommand()).toEqual([{ method: 'CONNECT', target: host, status: 200 }]);
});

test('a credential goes to its own origin only, and is masked if it comes back', async () => {
  const heard: unknown[] = [];
  const echo = () =>
    listener((request, response) => {
      heard.push(request.headers.authorization);
      response
        .setHeader('x-echo', `${request.headers.authorization}`)
        .end(`${request.headers.authorization?.slice(7)}`);
    });
  const [own, other] = [await echo(), await echo()];
  const credentials = { [`http://${own.host}`]: { bearer: TOKEN } };
  const { proxy, ask } = await proxyFor({ hosts: [own.host, other.host], credentials });
  const reply = await ask(`http://${own.host}/`, { headers: { authorization: 'mine', connection: 'authorization' } });
  await ask(`http://${other.host}/`, { headers: { host: own.host } });
  expect((await ask(`http://${own.host}/`, { method: 'TRACE' })).status).toBe(403);
  expect(heard).toEqual([`Bearer ${TOKEN}`, undefined]);
  expect(reply.body).toBe('*'.repeat(TOKEN.length));
  expect(JSON.stringify([reply, proxy.endCommand()])).not.toContain(TOKEN);
});

test('a credential for an https origin travels only over TLS that is trusted', async (context) => {
  const openssl = findProgram('openssl');
  need(context, openssl, 'openssl is not installed');
  const cwd = tempDir();
  const args = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -keyout key -out cert';
  execFileSync(openssl, [...args.split(' '), '-addext', 'subjectAltName=IP:127.0.0.1'], { cwd, stdio: 'ignore' });
  const heard: unknown[] = [];
  const server = createServer({ key: readFileSync(join(cwd, 'key')), cert: readFileSync(join(cwd, 'cert')) });
  server.on('request', (request, response) => response.end(`${heard.push(request.headers['x-key'])}`));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
  const network = { hosts: [host], credentials: { [`https://${host}`]: { headers: { 'x-key': TOKEN } } } };

  const { ask } = await proxyFor(network);
  expect(await ask(`http://${host}/`)).toMatchObject({ status: 502, body: expect.stringContaining('SELF_SIGNED') });
  const program = [join(import.meta.dirname, 'programs/proxied.mjs'), join(cwd, 'proxy'), JSON.stringify(network)];
  const trusting = startProcess(process.execPath, program, { env: { NODE_EXTRA_CA_CERTS: join(cwd, 'cert') } });
  expect([(await trusting.done).stdout, heard]).toEqual(['200\n', [TOKEN]]);
});

test('a secret is masked wherever the chunks are cut', async () => {
  const piece = fc.constantFrom(TOKEN, TOKEN.slice(0, 9), 'd', 'é');
  const property = fc.asyncProperty(fc.array(piece), fc.integer({ min: 1, max: 30 }), async (pieces, size) => {
    const bytes = Buffer.from(pieces.join(''));
    const chunks = Array.from({ length: bytes.length / size + 1 }, (_, n) => bytes.subarray(n * size, (n + 1) * size));
    const masked = await text(Readable.from(chunks).pipe(masking([TOKEN])));
    expect(masked).toBe(pieces.join('').replaceAll(TOKEN, '*'.repeat(TOKEN.length)));
  });
  await fc.assert(property, { seed: 7 });
});

test('bad requests and broken servers get an error, and the end of a command cuts what is open', async () => {
  const hung = new EventTarget();
  const { host } = await listener((request, response) => {
    if (request.url === '/reset') request.socket.destroy();
    else if (request.url === '/odd') request.socket.end('HTTP/1.1 099 Odd\r\ncontent-length: 5\r\n\r\n');
    else {
      response.on('close', () => hung.dispatchEvent(new Event('closed')));
      hung.dispatchEvent(new Event('asked'));
    }
  });
  const { proxy, ask, raw } = await proxyFor({ hosts: [host] });
  expect(await raw('nonsense\r\n\r\n')).toMatch(/^HTTP\/1.1 400/);
  for (const target of ['127.0.0.1', '127.0.0.1:99999'])
    expect(await raw(`CONNECT ${target} HTTP/1.1\r\n\r\n`)).toMatch(/^HTTP\/1.1 40/);
  expect((await ask('/relative')).status).toBe(403);
  for (const path of ['reset', 'odd']) expect((await ask(`http://${host}/${path}`)).status).toBe(502);

  const cut = expect(ask(`http://${host}/hang`)).rejects.toThrow();
  await once(hung, 'asked');
  expect(proxy.endCommand().at(-1)).toEqual({ method: 'GET', target: `http://${host}/hang` });
  await Promise.all([cut, once(hung, 'closed')]);
});

test('a command that has filled its log can make no more requests', async () => {
  const { host, seen } = await listener();
  const { proxy, ask } = await proxyFor({ hosts: [host] });
  for (let count = 0; count < MAX_REQUESTS; count++) await ask('/');
  for (const _ of [1, 2]) expect((await ask(`http://${host}/`)).status).toBe(403);
  expect([proxy.endCommand().length, seen.connections]).toEqual([MAX_REQUESTS + 1, 0]);
  expect((await ask(`http://${host}/`)).status).toBe(200);
});

test.each([
  [{ 'api.example.com': { bearer: TOKEN } }, 'must be one origin'],
  [{ 'https://api.example.com/v1': { bearer: TOKEN } }, 'must be one origin'],
  [{ 'https://other.example.com': { bearer: TOKEN } }, 'is not an allowed host'],
  [{ 'https://api.example.com': { headers: { a: `${TOKEN}\nb: c` } } }, 'on one line'],
  [{ 'https://api.example.com': { bearer: undefined } }, 'variable unset'],
  [{ 'https://api.example.com': { authorization: TOKEN } }, 'Options: bearer, basic, headers'],
])('the credentials %j are refused, and not repeated', (credentials, message) => {
  const read = () => readNetwork({ hosts: ['api.example.com'], credentials } as SandboxNetwork);
  expect(read).toThrow(message);
  expect(read).not.toThrow(TOKEN);
});
