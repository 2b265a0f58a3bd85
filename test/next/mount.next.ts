import { cpSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import type { ServerResponse } from 'node:http';
import { join } from 'node:path';
import { createClient } from 'perdure/client';
import { beforeAll, describe, expect, onTestFinished, test, vi } from 'vitest';
import { agentsEnv, expectServed, MISSING_FILES, MISSING_SLACK, outcomeOf } from '../package/bundled.js';
import { loopback } from '../support/loopback.js';
import { needPostgres, postgresDb } from '../support/postgres.js';
import { freePort } from '../support/postgres-server.js';
import { openRuntime } from '../support/runtime.js';
import { openStream } from '../support/server.js';
import { PATIENTLY } from '../support/service.js';
import { tempDir } from '../support/stores.js';
import { configure, install, listen, next, nextBuild } from './project.js';

const PEERS = [
  '@slack/web-api@7',
  '@kubernetes/client-node@1.4',
  '@opentelemetry/resources@2',
  '@opentelemetry/exporter-trace-otlp-http@0.205',
  'sqlite-vec',
];
/** As docs/mounting.md has it. */
const NATIVE_SQLITE = { '/*': ['node_modules/@photostructure/sqlite/**', 'node_modules/node-gyp-build/**'] };

let plain: string;
let withPeers: string;
beforeAll(() => {
  plain = install('plain');
  withPeers = install('peers', PEERS);
});

const onSqlite = async () => ({ ...(await agentsEnv()), PERDURE_DB: join(tempDir(), 'store.db') });

describe.each(['--turbopack', '--webpack'])('next build %s', (bundler) => {
  test('with no peers, it serves from one runtime, which stops gracefully', async () => {
    configure(plain);
    await nextBuild(plain, bundler);
    const env = await onSqlite();
    const { url, origin, output, child } = await next('start', plain, env);
    expect(await outcomeOf(url, 'peek')).toContain('outside a request');
    await expectServed(url);
    expect(await outcomeOf(url, 'coder')).toContain('42');
    expect(await outcomeOf(url, 'querier')).toContain('42');
    expect(await outcomeOf(url, 'slacker')).toMatch(MISSING_SLACK);
    await outcomeOf(url, 'version');
    expect(await (await fetch(`${origin}/count`)).text()).toContain('Sessions: 1');
    expect(output.stdout.match(/Starting a runtime/g)).toHaveLength(1);
    child.kill('SIGKILL');

    const open = await next('start', plain, { ...env, NO_SIGN_IN: '1' });
    await expect(outcomeOf(open.url, 'version')).rejects.toThrow(/needs a sign-in/);
    open.child.kill('SIGKILL');

    const held: ServerResponse[] = [];
    const slow = await loopback((_request, response) => held.push(response));
    const stopping = await next('start', plain, { ...env, SLOW: slow.url, NEXT_MANUAL_SIG_HANDLE: 'true' });
    await stopping.shown(/Starting a runtime/);
    await createClient({ url: stopping.url }).start('slow', null, { id: 'a/b' });
    const [left, stream] = [
      await openStream(`${stopping.url}/v1/sessions/a%2Fb/events`),
      await openStream(`${stopping.url}/v1/sessions/a%2Fb/events`),
    ];
    await left.read(/step\./);
    await left.close();
    const metrics = async () => (await fetch(`${stopping.url}/metrics`)).text();
    await vi.waitFor(async () => expect(await metrics()).toContain('perdure_open_streams 1'), PATIENTLY);
    await vi.waitFor(() => expect(held).toHaveLength(1), PATIENTLY);
    stopping.child.kill('SIGTERM');
    await stream.read();
    held[0]?.end('finished in time');
    expect((await stopping.done).status).toBe(0);
    const runtime = await openRuntime({ db: env.PERDURE_DB, worker: false });
    const events = [];
    for await (const event of runtime.session('a/b').events()) events.push(event);
    expect(JSON.stringify(events)).toContain('finished in time');
  });

  test('a standalone folder serves on each store when it is moved, under a base path, with its peers', async (context) => {
    needPostgres(context);
    configure(withPeers, {
      output: 'standalone',
      basePath: '/shop',
      trailingSlash: true,
      outputFileTracingIncludes: NATIVE_SQLITE,
    });
    await nextBuild(withPeers, bundler);
    const moved = tempDir();
    cpSync(join(withPeers, '.next/standalone'), moved, { recursive: true, verbatimSymlinks: true });
    // webpack's bundle remembers where it was built.
    renameSync(withPeers, `${withPeers}-away`);
    onTestFinished(() => renameSync(`${withPeers}-away`, withPeers));
    for (const db of [await postgresDb(), 'store.db']) {
      const address = { HOSTNAME: '127.0.0.1', PORT: String(await freePort()), PREFIX: '/shop' };
      const { url } = await listen(['server.js'], moved, { ...(await agentsEnv()), ...address, PERDURE_DB: db });
      await expectServed(url);
      expect(await outcomeOf(url, 'slacker')).toContain('From Slack');
      expect(await outcomeOf(url, 'coder')).toMatch(MISSING_FILES);
    }
  });
});

test('next dev needs no sign-in, and an edit replaces the runtime', async () => {
  configure(plain);
  const { url, child, done } = await next('dev', plain, { ...(await onSqlite()), NO_SIGN_IN: '1' });
  // It has a process of its own to end.
  onTestFinished(async () => void (child.kill('SIGTERM') && (await done)));
  await expectServed(url);
  expect(await outcomeOf(url, 'version')).toContain('first version');

  const file = join(plain, 'perdure.js');
  writeFileSync(file, readFileSync(file, 'utf8').replace('first version', 'second version'));
  await vi.waitFor(async () => expect(await outcomeOf(url, 'version')).toContain('second version'), PATIENTLY);
  const outcomes = await Promise.all(Array.from({ length: 20 }, () => outcomeOf(url, 'version')));
  expect(new Set(outcomes)).toEqual(new Set(['"second version"']));
});
