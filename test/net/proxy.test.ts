import { execFile } from 'node:child_process';
import { inspect, promisify } from 'node:util';
import { gzipSync } from 'node:zlib';
import { expect, onTestFinished, test, vi } from 'vitest';
import { isOutage } from '../../src/net/outage.js';
import { proxiedFetch } from '../../src/net/proxy.js';
import { proxyFailureOf } from '../../src/net/proxy-failure.js';
import { proxyFor } from '../../src/net/proxy-settings.js';
import { loopback } from '../support/loopback.js';
import { proxyTo, secureLoopback, setProxyVariables } from '../support/proxy.js';

const failureOf = (url: string) => proxiedFetch(url).then(expect.unreachable, (error) => error);

test('without a proxy, a request goes to the global fetch as it was given', async () => {
  setProxyVariables({ HTTPS_PROXY: '' });
  const [response, init] = [new Response(), { method: 'POST' }];
  const spy = vi.spyOn(globalThis, 'fetch').mockResolvedValue(response);
  onTestFinished(() => spy.mockRestore());
  expect(await proxiedFetch('https://api.test/', init)).toBe(response);
  expect(spy).toHaveBeenCalledWith('https://api.test/', init);
});

test.for(['HTTP_PROXY', 'http_proxy'])('%s carries a request and its compressed reply', async (variable) => {
  const server = await loopback((_, out) => out.writeHead(201, { 'content-encoding': 'gzip' }).end(gzipSync('made')));
  const proxy = await proxyTo(server.port);
  setProxyVariables({ [variable]: `me:p%40ss@${proxy.host}` });
  const response = await proxiedFetch(new Request('http://api.test/a?b', { method: 'POST', body: 'héllo' }));
  expect(response).toBeInstanceOf(Response);
  expect([response.status, response.url, await response.text()]).toEqual([201, 'http://api.test/a?b', 'made']);
  expect(proxy.seen).toEqual([{ line: 'POST http://api.test/a?b', authorization: `Basic ${btoa('me:p@ss')}` }]);
  expect(server.seen).toMatchObject([{ body: 'héllo', headers: { host: 'api.test', 'content-length': '6' } }]);
});

test('a form is sent as a form', async () => {
  const server = await loopback();
  setProxyVariables({ HTTP_PROXY: (await proxyTo(server.port)).url });
  const body = new FormData();
  body.set('name', 'value');
  await proxiedFetch('http://api.test/', { method: 'POST', body });
  expect(server.seen[0]?.body).toContain('name="name"\r\n\r\nvalue');
});

test('a reply streams, until its signal aborts it', async () => {
  const server = await loopback((_, out) => out.write('first'));
  setProxyVariables({ HTTP_PROXY: (await proxyTo(server.port)).url });
  const stop = new AbortController();
  const reader = (await proxiedFetch('http://api.test/', { signal: stop.signal })).body?.getReader();
  expect(Buffer.from((await reader?.read())?.value).toString()).toBe('first');
  stop.abort();
  await expect(reader?.read()).rejects.toMatchObject({ name: 'AbortError' });
});

test('HTTPS goes through a tunnel, and leaves the global dispatcher to Node', async (context) => {
  const server = await secureLoopback(context, ({ headers }, out) =>
    out.end(headers['proxy-authorization'] ?? 'secure'),
  );
  const proxy = await proxyTo(server.port);
  setProxyVariables({ HTTPS_PROXY: `http://token@${proxy.host}` });
  const script = `
    import { createRequire } from 'node:module';
    import { proxiedFetch } from './.cache/modules/net/proxy.js';
    const loaded = Object.keys(createRequire(import.meta.url).cache).some((path) => path.includes('undici'));
    const text = await (await proxiedFetch('https://api.test/')).text();
    const { getGlobalDispatcher, Dispatcher } = await import('undici');
    console.log(loaded, text, getGlobalDispatcher() instanceof Dispatcher);`;
  const env = { ...process.env, NODE_EXTRA_CA_CERTS: server.certificateFile };
  const { stdout } = await promisify(execFile)(process.execPath, ['--input-type=module', '-e', script], { env });
  expect(stdout).toBe('false secure false\n');
  expect(proxy.seen).toEqual([{ line: 'CONNECT api.test:443', authorization: `Basic ${btoa('token:')}` }]);
  expect(proxyFailureOf(await failureOf('https://impostor.test/'))).toBeUndefined();
});

test('loopback is reached directly, even after a redirect', async () => {
  const local = await loopback((_, out) => out.end('local'));
  const remote = await loopback((_, out) => out.writeHead(302, { location: local.url }).end());
  const proxy = await proxyTo(remote.port);
  setProxyVariables({ HTTP_PROXY: proxy.url });
  for (const url of [local.url, 'http://api.test/']) expect(await (await proxiedFetch(url)).text()).toBe('local');
  expect(proxy.lines()).toEqual(['GET http://api.test/']);
});

test.for([
  ['http://localhost:11434', '', false],
  ['http://app.localhost', '', false],
  ['http://127.8.9.1', '', false],
  ['http://[::1]:8080', '', false],
  ['http://0.0.0.0:11434', '', false],
  ['http://notlocalhost', '', true],
  ['http://192.0.2.7', 'api.test, 192.0.2.0/24', false],
  ['http://198.51.100.7', 'api.test, 192.0.2.0/24', true],
  ['http://[2001:db8::1]', '2001:db8::1', false],
  ['https://api.test', 'other.test,*', false],
  ['https://api.test', '', true],
  ['https://API.test', '.api.test', false],
  ['https://eu.api.test', 'api.test', false],
  ['https://eu.api.test', '<local> *.api.test:443', false],
  ['https://api.test', 'api.test:8443', true],
  ['https://myapi.test', 'api.test', true],
] as const)('%s with NO_PROXY "%s" has a proxy: %s', ([url, NO_PROXY, proxied]) => {
  setProxyVariables({ HTTP_PROXY: 'proxy.test:3128', NO_PROXY });
  expect(proxyFor(new URL(url)) !== undefined).toBe(proxied);
});

test('a host that NO_PROXY names is not sent to the proxy', async () => {
  const server = await loopback();
  const proxy = await proxyTo(server.port);
  const { default: dns } = await import('node:dns');
  const found = [{ address: '127.0.0.1', family: 4 }];
  const spy = vi
    .spyOn(dns, 'lookup')
    .mockImplementation((...args) => Reflect.apply(args[args.length - 1] as () => void, null, [null, found]));
  onTestFinished(() => spy.mockRestore());
  setProxyVariables({ HTTP_PROXY: proxy.url, no_proxy: '.inside.test' });
  for (const host of ['api.inside.test', 'outside.test']) await proxiedFetch(`http://${host}:${server.port}/`);
  expect(server.seen).toHaveLength(2);
  expect(proxy.lines()).toEqual([`GET http://outside.test:${server.port}/`]);
});

test.for([
  'http://me:hunter2@',
  'http://me:hunter2@proxy.test:port',
  'ftp://me:hunter2@proxy.test',
  'http://me:hunter2%@proxy.test',
  'http://me:22/hunter2@proxy.test',
  'http://me:22#hunter2@proxy.test',
])('the malformed address %s is refused by its variable, without its password', async (address) => {
  setProxyVariables({ https_proxy: address });
  const error = await failureOf('https://api.test/');
  expect(error).toMatchObject({ code: 'invalid_config', message: expect.stringMatching(/^https_proxy is not/) });
  expect(proxyFailureOf(error)).toBe(error);
  expect(inspect(error)).not.toContain('hunter2');
});

test.for([
  ['http', 'down', 'could not be reached', true],
  ['https', 'down', 'could not be reached', true],
  ['http', 407, 'answered 407 for api.test. Check the user and password in HTTP_PROXY', false],
  ['https', 407, 'answered 407 for api.test:443. Check the user and password in HTTP_PROXY', false],
  ['https', 403, 'answered 403 for api.test:443. Have the proxy allow', false],
  ['https', 503, 'answered 503 for api.test:443', true],
] as const)('for %s, a proxy that is %s is named as the cause', async ([scheme, state, words, mayPass]) => {
  const proxy = await proxyTo((await loopback()).port, { status: state === 'down' ? 500 : state });
  if (state === 'down') proxy.close();
  setProxyVariables({ HTTP_PROXY: `http://me:hunter2@${proxy.host}` });
  const error = await failureOf(`${scheme}://api.test/`);
  expect(proxyFailureOf(error)?.message).toContain(`The proxy at ${proxy.host} (HTTP_PROXY) ${words}`);
  expect(isOutage(error)).toBe(mayPass);
  expect(inspect(error, { depth: 9 })).not.toContain('hunter2');
});
