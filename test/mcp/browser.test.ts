import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import { agent } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { type BrowserToolsOptions, browserTools } from 'perdure/toolkits';
import { expect, onTestFinished, type TestContext, test } from 'vitest';
import { NetworkGuard } from '../../src/net/guard.js';
import { openBrowserProxy } from '../../src/toolkits/browser/proxy.js';
import { needChromium } from '../support/chromium.js';
import { openRuntime } from '../support/runtime.js';
import { listen, openToolkit } from './rig.js';

/** A shop that the browser may reach, and a neighbour on another port that it may not. */
async function openShop(context: TestContext, options: Partial<BrowserToolsOptions> = {}) {
  const executablePath = needChromium(context);
  const [orders, strays]: [string[], string[]] = [[], []];
  const neighbour = await listen((request, response) => response.end(String(strays.push(request.url ?? ''))));
  const shop = await listen(async (request, response) => {
    if (request.url === '/away') return void response.writeHead(302, { location: neighbour }).end();
    if (request.url === '/file') return void response.writeHead(200, { 'content-disposition': 'attachment' }).end('x');
    const order = request.method === 'POST' ? await text(request) : undefined;
    if (order) response.setHeader('set-cookie', order);
    if (order) orders.push(order);
    response.setHeader('content-type', 'text/html');
    response.end(`<h1>Basket: ${order ?? request.headers.cookie ?? 'empty'}</h1><img src="${neighbour}/pixel">
      <form method="post"><input name="item" aria-label="Item"><button>Order</button></form>`);
  });
  const toolkit = browserTools({ origins: [shop], executablePath, sandbox: false, ...options });
  return { shop, neighbour, orders, strays, toolkit };
}

test('an agent fills in a form, and the same session id in another tenant sees nothing of it', async (context) => {
  const { shop, orders, toolkit } = await openShop(context);
  const model = scriptedModel(({ input, messages, results }) => {
    if (messages.at(-1)?.role === 'user') return { tool: 'browser_navigate', args: { url: shop } };
    const page = results.at(-1) ?? '';
    if (input !== 'Order tea' || page.includes('item=tea')) return /Basket: [\w=]+/.exec(page)?.[0] ?? page;
    const target = /textbox "Item" \[ref=(\w+)\]/.exec(page)?.[1];
    return { tool: 'browser_type', args: { target, text: 'tea', submit: true } };
  });
  const runtime = await openRuntime({
    agents: [agent({ name: 'buyer', model, tools: [toolkit], limits: { steps: 4 } })],
  });
  const mine = await runtime.start('buyer', 'Order tea', { id: 's1' });
  expect((await mine.settled()).output).toBe('Basket: item=tea');
  expect(orders).toEqual(['item=tea']);
  const theirs = await runtime.tenant('other').start('buyer', 'Look', { id: 's1' });
  expect((await theirs.settled()).output).toBe('Basket: empty');
  await mine.send('Look');
  expect((await mine.settled()).output).toBe('Basket: item=tea');
});

test('no address, redirect or image leads outside the origins, and a full pool closes the idlest', async (context) => {
  const { shop, neighbour, strays, toolkit } = await openShop(context, { maxSessions: 1 });
  const { call } = await openToolkit(toolkit);
  await expect(call('browser_navigate', { url: neighbour })).rejects.toThrow(/not an allowed host/);
  await expect(call('browser_navigate', { url: import.meta.url })).rejects.toThrow(/Only a whole http/);
  expect(await call('browser_navigate', { url: shop })).toContain('Basket: empty');
  expect(await call('browser_navigate', { url: `${shop}/away` })).toContain('not an allowed host');
  expect(strays).toEqual([]);
  await call('browser_navigate', { url: `${shop}/file` }).catch(() => {});
  expect(await call('browser_navigate', { url: shop })).toContain('Basket: empty');

  process.listeners('unhandledRejection').at(-1)?.(new Error('Of another tenant'), Promise.resolve());
  expect(await call('browser_snapshot')).not.toContain('Of another tenant');

  await call('browser_navigate', { url: shop }, { uid: 'two' });
  await expect(call('browser_snapshot')).rejects.toThrow(/No page is open/);
});

test('an idle context is closed', async (context) => {
  const { shop, toolkit } = await openShop(context, { idleSeconds: 0.001 });
  const { call } = await openToolkit(toolkit);
  await call('browser_navigate', { url: shop });
  // Timers fire in order, so the pool's has fired before this one.
  await new Promise((resolve) => setTimeout(resolve, 2));
  await expect(call('browser_snapshot')).rejects.toThrow(/No page is open/);
});

test('the proxy tunnels to an allowed origin and to no other', async () => {
  const open = new URL(await listen((_request, response) => response.end('Through')));
  const shut = new URL(await listen((_request, response) => response.end('Reached')));
  const proxy = await openBrowserProxy(new NetworkGuard('Test', { hosts: [open.host] }));
  onTestFinished(proxy.close);
  const tunnel = ({ host }: URL) => once(request(proxy.url, { method: 'CONNECT', path: host }).end(), 'connect');
  const [, socket] = await tunnel(open);
  socket.write('GET / HTTP/1.0\r\n\r\n');
  expect(await text(socket)).toMatch(/Through$/);
  expect((await tunnel(shut))[0].statusCode).toBe(403);
});

test('no tool runs code or touches a file, and only those that look are reads', async () => {
  const { tools } = await openToolkit(browserTools({ origins: ['https://example.com'] }));
  expect(tools.size).toBe(13);
  expect([...tools.keys()].join()).not.toMatch(/evaluate|run_code|upload|screenshot/);
  const reads = [...tools.values()].filter(({ effect }) => effect === 'read').map(({ name }) => name);
  expect(reads.sort()).toEqual(['browser_console_messages', 'browser_snapshot', 'browser_wait_for']);
  expect(await tools.get('browser_snapshot')?.schema.check({ filename: 'a.txt' })).toHaveProperty('problem');
  expect(() => browserTools({ origins: ['*'], tools: ['browser_evaluate'] })).toThrow(
    /"browser_evaluate", which it does not have/,
  );
});
