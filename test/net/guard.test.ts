import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { NetworkGuard } from '../../src/net/guard.js';
import { specialRange } from '../../src/net/ranges.js';
import { guardedRequest } from '../../src/net/request.js';
import { loopback } from '../support/loopback.js';

const guardOf = (hosts: string[], privateAddresses: string[] = [], addresses: string[] = []) =>
  new NetworkGuard('Test', { hosts, privateAddresses }, async () => addresses);

test('each special address is known by its range, and public ones are not special', () => {
  const ranges = {
    loopback: ['127.0.0.1', '127.255.0.9', '::1'],
    unspecified: ['0.0.0.0', '::'],
    private: ['10.1.2.3', '172.16.0.0', '172.31.255.255', '192.168.1.1', 'fd12::1'],
    'link-local': ['169.254.1.1', 'fe80::1', 'fe80::1%eth0'],
    shared: ['100.64.0.1'],
    mapped: ['::ffff:127.0.0.1', '::ffff:7f00:1', '64:ff9b::a00:1', '2002:7f00:1::', '2001::1'],
    multicast: ['224.0.0.1', 'ff02::1'],
    reserved: ['255.255.255.255', '198.18.0.1', '100::1'],
    malformed: ['example.com', '', '127.1'],
  };
  for (const [range, addresses] of Object.entries(ranges))
    for (const address of addresses) expect(specialRange(address), address).toBe(range);
  for (const address of ['11.0.0.0', '172.15.255.255', '172.32.0.0', '100.128.0.0', '2600::1'])
    expect(specialRange(address), address).toBeUndefined();
});

test('a host matches by whole labels and by port, in any spelling', () => {
  const guard = guardOf(['Example.test', '*.docs.test', 'api.test:8443', 'bücher.test']);
  for (const host of ['example.test', 'EXAMPLE.test.', 'a.docs.test', 'a.b.docs.test', 'xn--bcher-kva.test'])
    expect(() => guard.check(host, 443), host).not.toThrow();
  expect(guard.check('api.test', 8443)).toBe('api.test');
  const others = ['a.example.test', 'example.test.b.test', 'docs.test', 'mydocs.test', 'api.test', 'b.test/.docs.test'];
  for (const host of [...others, 'b.test@example.test', ''])
    expect(() => guard.check(host, 443), host).toThrow(/not an/);
});

test('"*" covers no special address, however it is spelled', () => {
  for (const host of ['127.0.0.1', '0x7f.1', '2130706433', '0177.0.0.1', '[::1]', '::1', '[::ffff:127.0.0.1]', '0'])
    expect(() => guardOf(['*']).check(host, 80), host).toThrow(/special address/);
});

test('a special address passes only if it is named', async () => {
  expect(guardOf(['10.0.0.5', '[::1]:80']).check('[::1]', 80)).toBe('::1');
  expect(() => guardOf(['*', '127.0.0.1:81']).check('127.0.0.1', 82)).toThrow(/special/);
  const resolve = (named: string[], addresses: string[], host = 'crm.test') =>
    guardOf([host], named, addresses).resolve(host, 443);
  await expect(resolve([], ['10.0.0.5'])).rejects.toMatchObject({ code: 'forbidden' });
  await expect(resolve([], ['11.0.0.1', '10.0.0.5'])).rejects.toThrow(/private/);
  await expect(resolve(['10.0.0.0/8'], ['192.168.0.1'])).rejects.toThrow(/private/);
  await expect(resolve([], ['10.0.0.5'], 'localhost')).rejects.toThrow(/private/);
  await expect(resolve(['10.0.0.0/8'], ['10.0.0.5'])).resolves.toMatchObject({ host: 'crm.test' });
  await expect(resolve([], ['127.0.0.1', '::1'], 'localhost')).resolves.toMatchObject({ host: 'localhost' });
});

test('rules that cannot be read are refused with the right spelling', () => {
  for (const host of ['https://example.test', 'example.test/docs', 'ex*.test', '', 'a.test:99999'])
    expect(() => guardOf([host]), host).toThrow(/Write it like example.com/);
  for (const block of ['10.0.0.0/33', '10.0.0.0/', 'crm.test'])
    expect(() => guardOf([], [block]), block).toThrow(/like 10.0.0.0\/8/);
});

test('a connection goes to the address that was checked, with no second lookup', async () => {
  const server = await loopback((_, response) => response.end('hello'));
  let lookups = 0;
  const resolver = async () => {
    lookups += 1;
    return ['127.0.0.1'];
  };
  const request = { method: 'GET', url: new URL(`http://app.test:${server.port}/`), maxBytes: 99 };
  const { signal } = new AbortController();
  const strict = new NetworkGuard('Test', { hosts: ['app.test'] }, async () => ['127.0.0.1']);
  await expect(guardedRequest(strict, { ...request, signal })).rejects.toMatchObject({ code: 'forbidden' });
  await expect(strict.connect('app.test', server.port)).rejects.toMatchObject({ code: 'forbidden' });
  expect(server.seen).toEqual([]);

  const guard = new NetworkGuard('Test', { hosts: ['app.test'], privateAddresses: ['127.0.0.1'] }, resolver);
  expect(String((await guardedRequest(guard, { ...request, signal })).body)).toBe('hello');
  expect(server.seen[0].headers.host).toBe(`app.test:${server.port}`);
  const socket = await guard.connect('app.test', server.port);
  socket.write('GET / HTTP/1.0\r\n\r\n');
  expect(await text(socket)).toMatch(/hello$/);
  expect(lookups).toBe(2);
});

test('a lookup that hangs ends with the signal, and counts as nothing sent', async () => {
  const stop = new AbortController();
  const guard = new NetworkGuard('Test', { hosts: ['app.test'] }, () => new Promise(() => {}));
  const sent = guardedRequest(guard, {
    method: 'POST',
    url: new URL('http://app.test'),
    maxBytes: 1,
    signal: stop.signal,
  });
  stop.abort(new Error('stopped'));
  await expect(sent).rejects.toThrow('Nothing was sent to app.test: stopped.');
});
