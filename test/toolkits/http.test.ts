import { brotliCompressSync, gzipSync } from 'node:zlib';
import { httpTools, searchTools } from 'perdure/toolkits';
import { describe, expect, test } from 'vitest';
import { loopback, sendJson } from '../support/loopback.js';
import { eventsOf } from '../support/runtime.js';
import { call, callInSession, effectsOf, toolsOf } from './calls.js';

describe('HTTP', () => {
  test('only GET is offered unless methods are listed, and each declares its effect', async () => {
    expect(await effectsOf(httpTools({ hosts: ['a.test'] }))).toEqual({ http_get: 'read' });
    const kit = httpTools({ hosts: ['a.test'], name: 'a', methods: ['POST', 'PUT', 'DELETE'], approval: 'writes' });
    expect(await effectsOf(kit)).toEqual({
      a_get: 'read',
      a_post: 'unsafe',
      a_put: 'idempotent',
      a_delete: 'idempotent',
    });
    const { a_get, a_put } = await toolsOf(kit);
    expect(a_get).toMatchObject({ untrusted: true, outward: true });
    expect([a_get.needsApproval({}), a_put.needsApproval({})]).toEqual([false, true]);
  });

  test('a mistake in the options is named where the toolkit is defined', () => {
    const hosts = ['a.test'];
    expect(() => httpTools({ host: hosts } as never)).toThrow(/Did you mean "hosts"/);
    expect(() => httpTools({ hosts, approval: ['http_gte'] })).toThrow(/Did you mean "http_get"/);
    expect(() => httpTools({ hosts, credentials: { 'b.test': { bearer: 'x' } } })).toThrow(/never be used/);
    expect(() => httpTools({ hosts, credentials: { 'a.test': { bearer: '' } } })).toThrow(/bearer.*empty/);
  });

  test('a page comes back as text, in its charset, with whole links and without scripts', async () => {
    const page = `<html><head><meta charset="windows-1252"><title>Caf\xe9 &amp; bar</title><script>run()</script></head>
      <body><h1>Menu</h1><style>p{}</style><p hidden>unseen</p><p>Tea \x805 <a href="more?a=1&amp;b=2">More</a></p>
      <table><tr><th>Size<th>Price<tr><td>Small<td>2</table></body></html>`;
    const server = await loopback((_, response) =>
      response
        .writeHead(200, { 'content-type': 'text/html', 'content-encoding': 'br' })
        .end(brotliCompressSync(Buffer.from(page, 'latin1'))),
    );
    const result = await call(httpTools({ hosts: [server.host] }), 'http_get', { url: `${server.url}/shop/menu` });
    expect(result).toBe(
      `200 OK\n\nCafé & bar\n\nMenu\n\nTea €5 More [${server.url}/shop/more?a=1&b=2]\n\n | Size | Price\n | Small | 2`,
    );
  });

  test('numbers that a page sets apart stay apart, and struck text is marked', async () => {
    const page = `<p>Take 10<sup>3</sup> mg of B<sub>12</sub> at <del>20</del><ins>10</ins>, <s>in stock</s> now</p>
      <dl><dt>2020<dd>15</dl>`;
    const server = await loopback((_, response) => response.writeHead(200, { 'content-type': 'text/html' }).end(page));
    expect(await call(httpTools({ hosts: [server.host] }), 'http_get', { url: server.url })).toBe(
      '200 OK\n\nTake 10^(3) mg of B_(12) at ~~20~~10, ~~in stock~~ now\n\n2020\n15',
    );
  });

  test.for([
    ['gzip', gzipSync],
    ['br', brotliCompressSync],
  ] as const)('half of a %s body is an error, though HTTP delivered it whole', async ([encoding, compress]) => {
    const whole = compress(Array.from({ length: 60 }, (_, row) => row * 7919).join());
    const server = await loopback((_, response) =>
      response.writeHead(200, { 'content-encoding': encoding }).end(whole.subarray(0, whole.length / 2)),
    );
    await expect(call(httpTools({ hosts: [server.host] }), 'http_get', { url: server.url })).rejects.toThrow(
      'gave no whole reply',
    );
  });

  test('an endless body and a compression bomb are cut at the limit, and binary data is only described', async () => {
    const member = gzipSync(Buffer.alloc(1 << 20, 'a'));
    const server = await loopback(({ url }, response) => {
      if (url === '/image') return response.writeHead(200, { 'content-type': 'image/png' }).end('PNG');
      if (url === '/endless') return response.write('a'.repeat(5000));
      return response.writeHead(200, { 'content-encoding': 'gzip' }).end(Buffer.concat(Array(4096).fill(member)));
    });
    const get = (path: string) =>
      call(httpTools({ hosts: [server.host], maxBytes: 100 }), 'http_get', { url: server.url + path });
    for (const path of ['/endless', '/bomb'])
      expect(await get(path)).toBe(`200 OK\n\n${'a'.repeat(100)}\n[Cut off after 100 bytes.]`);
    expect(await get('/image')).toMatch(/3 bytes of image\/png/);
  });

  test('an empty reply may name an encoding, but a compressed one that is cut short is in doubt', async () => {
    const server = await loopback(({ url }, response) => {
      if (url !== '/cut') return response.writeHead(204, { 'content-encoding': url.slice(1) }).end();
      response.writeHead(200, { 'content-encoding': 'gzip' });
      return response.write(gzipSync('Charged').subarray(0, 14), () => response.destroy());
    });
    const post = (path: string) =>
      call(httpTools({ hosts: [server.host], methods: ['POST'] }), 'http_post', { url: server.url + path });
    for (const path of ['/gzip', '/br']) expect(await post(path)).toBe('204 No Content');
    await expect(post('/cut')).rejects.toMatchObject({ code: 'outcome_unknown' });
  });

  test('a host that is not listed is never reached, directly or by a redirect', async () => {
    const other = await loopback();
    const server = await loopback(({ url }, response) =>
      response.writeHead(302, { location: url === '/loop' ? url : other.url }).end(),
    );
    const get = (hosts: string[], url: string) => call(httpTools({ hosts }), 'http_get', { url });
    await expect(get([server.host], other.url)).rejects.toThrow(/not an allowed host/);
    await expect(get([server.host], server.url)).rejects.toThrow(
      new RegExp(`redirected to ${other.url}/.*not an allowed host`),
    );
    await expect(get(['*', server.host], server.url)).rejects.toThrow(/special address \(loopback\)/);
    await expect(get(['*'], `http://localhost:${other.port}`)).rejects.toThrow(/special address \(loopback\)/);
    await expect(get([server.host], `${server.url}/loop`)).rejects.toThrow(/more than 5 times/);
    await expect(get([other.host], `ftp://${other.host}`)).rejects.toThrow(/http\(s\) URL/);
    expect(other.seen).toEqual([]);
  });

  test('credentials go to their own origin only, and not across a redirect to another', async () => {
    const other = await loopback();
    const server = await loopback(({ url }, response) => response.writeHead(307, { location: other.url + url }).end());
    const credentials = { [server.url]: { bearer: 'token-123456\n', query: { key: 'query/secret' } } };
    const kit = httpTools({ hosts: [server.host, other.host], credentials });
    expect(await call(kit, 'http_get', { url: `${server.url}/a?x=1,2&key=mine` })).toContain(
      `to: ${other.url}/a?x=1,2`,
    );
    await call(kit, 'http_get', { url: `${other.url}/b` });
    expect(server.seen).toMatchObject([
      { url: '/a?x=1,2&key=query%2Fsecret', headers: { authorization: 'Bearer token-123456' } },
    ]);
    expect(other.seen.map(({ url, headers }) => [url, headers.authorization])).toEqual([
      ['/a?x=1,2', undefined],
      ['/b', undefined],
    ]);
  });

  test('a redirect within the origin keeps the credentials, unless another origin led back to it', async () => {
    const other = await loopback((_, response) => response.writeHead(302, { location: `${server.url}/new` }).end());
    const server = await loopback(({ url, headers }, response) => {
      if (url.startsWith('/away')) return response.writeHead(302, { location: other.url }).end();
      if (url.startsWith('/old')) return response.writeHead(301, { location: url.replace('old', 'new') }).end();
      return response.writeHead(headers.authorization ? 200 : 401).end();
    });
    const credentials = { [server.url]: { bearer: 'token-123456', query: { key: 'query-secret' } } };
    const kit = httpTools({ hosts: [server.host, other.host], credentials });
    const get = (path: string) => call(kit, 'http_get', { url: server.url + path });
    expect(await get('/old?a=1')).toBe(`200 OK\nRedirected to: ${server.url}/new?a=1`);
    expect(server.seen[1].url).toBe('/new?a=1&key=query-secret');
    await expect(get('/away')).rejects.toThrow(/401.*without credentials/);
    expect(server.seen[3].url).toBe('/new');
  });

  test('the headers for paging and versions are shown, and no others', async () => {
    const shown = { Link: '</p2>; rel="next"', ETag: 'W/"7"', 'Content-Range': '0-9/42', 'X-Total-Count': '42' };
    const paging = { 'X-Next-Page': '2', 'X-Wp-Totalpages': '5', 'X-Ms-Continuation': 'abc' };
    const others = { 'set-cookie': 'a=b', 'x-account-id': '1', 'x-nextjs-cache': 'HIT', 'x-country': 'FR' };
    const server = await loopback((_, response) =>
      response.writeHead(200, { ...others, ...shown, ...paging }).end('[]'),
    );
    const lines = Object.entries({ ...shown, ...paging }).map((pair) => pair.join(': '));
    expect(await call(httpTools({ hosts: [server.host] }), 'http_get', { url: server.url })).toBe(
      `200 OK\n${lines.join('\n')}\n\n[]`,
    );
  });

  test('a POST that gets a 429 is sent again with the same key and body, and takes effect once', async () => {
    const server = await loopback((_, response) =>
      server.seen.length === 1 ? response.writeHead(429, { 'retry-after': '1' }).end() : response.end('Made'),
    );
    const kit = httpTools({ hosts: [server.host], methods: ['POST'] });
    const { state } = await callInSession(kit, 'http_post', { url: server.url, body: '{}' });
    expect(state.output).toBe('200 OK\n\nMade');
    expect(server.seen).toEqual([server.seen[0], server.seen[0]]);
  });

  test.for([
    ['a 429 that lasts', 'http_get', 429, '0', 4],
    ['a 503 that lasts', 'http_get', 503, '0', 4],
    ['a 503 for a POST', 'http_post', 503, '0', 1],
    ['a wait longer than the timeout', 'http_post', 429, '21', 1],
    ['a 429 that names no wait', 'http_get', 429, '', 1],
  ] as const)('%s is a plain failure', async ([, name, status, wait, requests]) => {
    const server = await loopback((_, response) => response.writeHead(status, { 'retry-after': wait }).end());
    const kit = httpTools({ hosts: [server.host], methods: ['POST'], timeoutSeconds: 20 });
    const error = await call(kit, name, { url: server.url }).catch((thrown) => thrown);
    expect(error.message).toMatch(new RegExp(`answered ${status} .*${wait && `Retry after: ${wait}`}`));
    expect([error.code, server.seen.length]).toEqual([undefined, requests]);
  });

  test('credentials that a server echoes reach neither the model nor the log', async () => {
    const server = await loopback(({ url, headers }, response) => sendJson(response, { url, headers }));
    const own = {
      basic: { user: 'me', password: 'pass-word-1' },
      headers: { 'X-Key': 'header-secret' },
      query: { k: 'query/secret' },
    };
    const kit = httpTools({ hosts: [server.host], credentials: { [server.url]: own } });
    const { session, state } = await callInSession(kit, 'http_get', { url: server.url });
    expect(server.seen[0].headers).toMatchObject({
      authorization: `Basic ${btoa('me:pass-word-1')}`,
      'x-key': 'header-secret',
    });
    expect(String(state.output).match(/\[redacted\]/g)).toHaveLength(3);
    expect(JSON.stringify(await eventsOf(session))).not.toMatch(new RegExp(`secret|${btoa('me:pass-word-1')}`));
  });

  test('a POST whose connection is lost is in doubt, and is not sent again', async () => {
    const server = await loopback((_, response) => response.destroy());
    const kit = httpTools({ hosts: [server.host], methods: ['POST'] });
    const { state } = await callInSession(kit, 'http_post', { url: server.url, body: '{}' });
    expect(state.requests).toMatchObject([{ kind: 'in_doubt', tool: 'http_post' }]);
    expect(server.seen).toHaveLength(1);
  });

  test('a DELETE whose connection is lost is sent again with the same key and body', async () => {
    const server = await loopback((_, response) =>
      server.seen.length === 1 ? response.destroy() : response.end('Gone'),
    );
    const kit = httpTools({ hosts: [server.host], methods: ['DELETE'] });
    const { state } = await callInSession(kit, 'http_delete', { url: server.url, body: '"é"' });
    expect(state.output).toBe('200 OK\n\nGone');
    expect(server.seen[0]).toMatchObject({ body: '"é"', headers: { 'idempotency-key': expect.any(String) } });
    expect(server.seen[1]).toEqual(server.seen[0]);
  });

  test('a write is in doubt only if it may have happened, and is never redirected', async () => {
    const server = await loopback(
      ({ url }, response) =>
        url !== '/hang' && response.writeHead(Number(url.slice(1)), { location: '/200' }).end('Why'),
    );
    const kit = httpTools({ hosts: [server.host], methods: ['POST'] });
    const hasty = httpTools({ hosts: [server.host], methods: ['POST'], timeoutSeconds: 0.3 });
    const failure = (name: string, path: string, from = kit) =>
      call(from, name, { url: server.url + path }).catch((error) => error);
    for (const path of ['/301', '/307', '/308']) {
      const moved = await failure('http_post', path);
      expect(moved.message).toContain(`The POST was not carried out, and was not sent on to ${server.url}/200`);
      expect(moved.code).toBeUndefined();
    }
    expect(await failure('http_post', '/303')).toBe('303 See Other\nLocation: /200\n\nWhy');
    expect(await failure('http_post', '/302')).toMatch(/^302 Found\nLocation: \/200\n.*does not say whether/);
    expect(server.seen).toHaveLength(5);
    expect(await failure('http_post', '/504')).toHaveProperty('code', 'outcome_unknown');
    const [post, get] = await Promise.all(['http_post', 'http_get'].map((name) => failure(name, '/hang', hasty)));
    expect(post).toHaveProperty('code', 'outcome_unknown');
    const sure = [get, await failure('http_post', '/422'), await failure('http_get', '/504')];
    server.close();
    sure.push(await failure('http_post', '/200'));
    expect(sure.map(({ code }) => code)).toEqual([undefined, undefined, undefined, undefined]);
    expect(sure.join('\n')).toMatch(/limit of 0.3 s.*\n.*422 Unprocessable Entity. Why\n.*504.*\n.*Nothing was sent/);
  });
});

describe('search', () => {
  const query = 'a&format=csv #"é"';
  const parametersOf = (url: string) => Object.fromEntries(new URLSearchParams(url.split('?')[1]));

  test("SearXNG's format is asked for and read", async () => {
    const results = [
      { title: 'A', url: 'https://a.test', content: null },
      { title: 'B', url: 'https://b.test', content: 'b' },
      { url: 'https://c.test' },
    ];
    const server = await loopback((_, response) => sendJson(response, { results }));
    const kit = searchTools({ provider: 'searxng', url: `${server.url}/search?language=fr`, maxResults: 2 });
    expect(await call(kit, 'web_search', { query, within: 'day' })).toEqual([
      { title: 'A', url: 'https://a.test', snippet: '' },
      { title: 'B', url: 'https://b.test', snippet: 'b' },
    ]);
    expect(parametersOf(server.seen[0].url)).toEqual({ language: 'fr', q: query, format: 'json', time_range: 'day' });
  });

  test("SearXNG's answers and infoboxes are the results when it finds no page", async () => {
    const url = 'https://a.test';
    const direct = {
      answers: [{ answer: '42', url: null }, 'Of an old release', { translations: [{ text: 'chat' }], url }],
      infoboxes: [{ infobox: 'Cat', content: 'A pet.', urls: [{ url }], attributes: [{ label: 'Legs', value: 4 }] }],
      unresponsive_engines: [['google', 'timeout']],
    };
    const replies = [[], [{ url }]].map((results) => ({ ...direct, results }));
    const server = await loopback((_, response) => sendJson(response, replies.shift()));
    const search = () => call(searchTools({ provider: 'searxng', url: server.url }), 'web_search', { query });
    expect(await search()).toEqual([
      { title: 'Answer', url: '', snippet: '42' },
      { title: 'Answer', url: '', snippet: 'Of an old release' },
      { title: 'Answer', url, snippet: '[{"text":"chat"}]' },
      { title: 'Cat', url, snippet: 'A pet.\nLegs: 4' },
    ]);
    expect(await search()).toEqual([{ title: '', url, snippet: '' }]);
  });

  test('no results from engines that failed are an error, and from engines that answered an empty list', async () => {
    const down = [
      ['brave', 'Suspended: too many requests'],
      ['google', 'timeout'],
    ];
    const replies = [
      { results: [], unresponsive_engines: down },
      { results: [], unresponsive_engines: [] },
      { results: [{ url: 'https://a.test' }], unresponsive_engines: down },
    ];
    const server = await loopback((_, response) => sendJson(response, replies.shift()));
    const search = () => call(searchTools({ provider: 'searxng', url: server.url }), 'web_search', { query });
    await expect(search()).rejects.toThrow('engines failed: brave (Suspended: too many requests), google (timeout)');
    expect(await search()).toEqual([]);
    expect(await search()).toHaveLength(1);
  });

  test.for([
    ['searxng', { 'retry-after': '0' }],
    ['brave', {}],
  ] as const)("%s's rate limit is waited out", async ([provider, headers]) => {
    const results = [{ url: 'https://a.test' }];
    const server = await loopback((_, response) => {
      if (server.seen.length === 1) return response.writeHead(429, headers).end();
      return sendJson(response, provider === 'brave' ? { type: 'search', web: { results } } : { results });
    });
    const kit = searchTools({ provider, url: server.url, apiKey: 'dummy-key' });
    expect(await call(kit, 'web_search', { query })).toMatchObject(results);
  });

  test("Brave's format is asked for and read, and another reply is an error", async () => {
    const replies = [
      { type: 'search', web: { results: [{ title: 'A', url: 'https://a.test', description: 'a' }] } },
      { type: 'search' },
      {},
    ];
    const server = await loopback((_, response) => sendJson(response, replies.shift()));
    const kit = searchTools({ provider: 'brave', url: server.url, apiKey: 'dummy-key' });
    expect(await call(kit, 'web_search', { query, within: 'year' })).toEqual([
      { title: 'A', url: 'https://a.test', snippet: 'a' },
    ]);
    expect(parametersOf(server.seen[0].url)).toEqual({
      q: query,
      count: '8',
      freshness: 'py',
      text_decorations: 'false',
    });
    expect(server.seen[0].headers['x-subscription-token']).toBe('dummy-key');
    expect(kit.secrets).toContain('dummy-key');
    expect(await call(kit, 'web_search', { query })).toEqual([]);
    await expect(call(kit, 'web_search', { query })).rejects.toThrow(/did not answer with brave's JSON/);
  });
});
