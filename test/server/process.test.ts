import fc from 'fast-check';
import { createClient } from 'perdure/client';
import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { eventOf, eventsOf } from '../support/runtime.js';
import { openStream } from '../support/server.js';
import { onEachStore } from '../support/stores.js';

const files = {
  'agents.mjs': `
    import { setTimeout } from 'node:timers/promises';
    import { agent, tool, workflow } from 'perdure';
    import { scriptedModel } from 'perdure/testing';
    const charge = tool({ name: 'charge', description: 'Charge.', input: { type: 'object' }, approval: true, execute: () => 'ok' });
    export default [
      agent({ name: 'support', model: scriptedModel([{ tool: 'charge' }, 'Charged.']), tools: [charge] }),
      workflow({ name: 'count', async run(ctx) {
        for (let n = 0; n < 60; n++) await ctx.step('n' + n, () => setTimeout(5, n), { effect: 'read' });
      } }),
      workflow({ name: 'hang', run: (ctx) => ctx.step('hang', () => new Promise(() => {}), { effect: 'read' }) }),
      workflow({ name: 'last', run: (ctx) => ctx.step('last', () => new Promise((done) => process.once('SIGTERM', () => setTimeout(100, 'done').then(done)))) }),
    ];`,
};

async function launch(start: ReturnType<typeof project>['start'], command: string, ...flags: string[]) {
  const process = start(command, 'agents.mjs', '--port', '0', ...flags);
  const [, url, port] = await process.shown(/Listening on (http:\S+:(\d+))\n/);
  return { ...process, url, port };
}

onEachStore('perdure serve', (newDb) => {
  test('a reader that drops at random, with the server killed in between, gets every event exactly once', async () => {
    const { start } = project(files, { PERDURE_DB: await newDb(), PERDURE_LEASE_MS: '500' });
    let server = await launch(start, 'serve');
    const budgets = fc.sample(fc.noBias(fc.integer({ min: 1, max: 1500 })), { seed: 1, numRuns: 25 });
    let drops = 0;
    /** Breaks each stream after some number of bytes, most often in the middle of an event. */
    const dropping = async (url: string, init: RequestInit) => {
      const response = await fetch(url, init);
      if (!url.includes('/events')) return response;
      let left = budgets[drops++] ?? Infinity;
      const transform = (chunk: Uint8Array, controller: TransformStreamDefaultController) => {
        controller.enqueue(chunk.subarray(0, left));
        left -= chunk.length;
        if (left <= 0) controller.terminate();
      };
      return new Response(response.body?.pipeThrough(new TransformStream({ transform })), response);
    };
    const session = await createClient({ url: server.url, fetch: dropping }).start('count');
    const seen = [];
    for await (const event of session.events({ follow: true })) {
      seen.push(event);
      if (event.type === 'turn.ended') break;
      if (event.seq !== 3 && event.seq !== 50) continue;
      server.child.kill('SIGKILL');
      await server.done;
      server = await launch(start, 'serve', '--port', server.port);
    }
    expect(drops).toBeGreaterThan(10);
    expect(seen.map(({ seq }) => seq)).toEqual(seen.map((_, index) => index + 1));
    expect(seen).toEqual(await eventsOf(createClient({ url: server.url }).session(session.id)));
    expect(seen.at(-1)?.data.status).toBe('completed');
  });
});

test('SIGTERM ends streams cleanly, lets a call finish and exits with 0', async () => {
  const { start, perdure } = project(files);
  const { url, child, done } = await launch(start, 'serve');
  await createClient({ url }).start('last', null, { id: 's1' });
  const stream = await openStream(`${url}/v1/sessions/s1/events`);
  await stream.read(/step.started/);
  child.kill('SIGTERM');
  await stream.read();
  const { status, stderr } = await done;
  expect(status).toBe(0);
  const lines = stderr.split('\n').filter((line) => line.startsWith('{'));
  expect(lines.map((line) => JSON.parse(line).msg)).toEqual(['started', 'request', 'request', 'draining', 'stopped']);
  expect((await perdure('resume', 'agents.mjs', 's1', '--json')).json()).toMatchObject({ output: 'done' });
});

test('a worker serves probes alone, and counts its takeover from one that was killed', async () => {
  const { start } = project(files, { PERDURE_LEASE_MS: '500' });
  const [api, first] = await Promise.all([launch(start, 'serve', '--no-worker'), launch(start, 'worker')]);
  const session = await createClient({ url: api.url }).start('hang');
  await eventOf(session, 'step.started');
  first.child.kill('SIGKILL');
  const second = await launch(start, 'worker');
  await eventOf(session, 'turn.resumed');
  expect(await (await fetch(`${second.url}/metrics`)).text()).toMatch(/^perdure_lease_takeovers_total [1-9]/m);
  expect((await fetch(`${second.url}/v1/sessions`)).status).toBe(404);
});

test('the command line makes keys and limits, and works on a server with --url', async () => {
  const { start, perdure } = project(files);
  const { key, id } = (
    await perdure('keys', 'create', '--tenant', 'acme', '--role', 'admin', '--name', 'ops', '--json')
  ).json();
  await perdure('tenants', 'set', 'acme', '--max-running', '3');
  const { url } = await launch(start, 'serve');
  const elsewhere = project({}, { PERDURE_KEY: key });
  const remote = (...args: string[]) => elsewhere.perdure(...args, '--url', url);

  const started = await remote('start', 'support', 'Charge me', '--session', 'a/b', '--wait');
  expect([started.status, started.stderr]).toEqual([3, expect.stringContaining(`--url ${url}`)]);
  expect((await remote('approve', 'a/b', 'r1')).status).toBe(0);
  await createClient({ url, key }).session('a/b').settled();
  const [listed, otherTenant, storeOnly, tenants] = await Promise.all([
    remote('ls', '--json'),
    remote('ls', '--tenant', 'rival'),
    remote('tenants', 'set', 'acme', '--rate', '1000'),
    perdure('tenants', 'list', '--json'),
  ]);
  expect(listed.json()).toMatchObject([{ id: 'a/b', output: 'Charged.' }]);
  expect([otherTenant.status, storeOnly.status]).toEqual([2, 2]);
  expect(tenants.json()).toMatchObject([{ name: 'acme', maxRunning: 3 }]);
  expect((await perdure('keys', 'revoke', id)).stdout).toContain('(ops)');
  expect(await remote('show', 'a/b')).toMatchObject({ status: 2, stderr: expect.stringContaining('revoked') });
});

test('JWT settings in .env make the server ask for sign-in', async () => {
  const env = 'PERDURE_JWKS_URL=https://127.0.0.1:1/jwks.json\nPERDURE_JWT_ISSUER=i\nPERDURE_JWT_AUDIENCE=a\n';
  const { url } = await launch(project({ ...files, '.env': env }).start, 'serve');
  expect((await fetch(`${url}/v1/me`)).status).toBe(401);
});
