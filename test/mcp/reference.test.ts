import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { type AddressInfo, createServer } from 'node:net';
import { join } from 'node:path';
import { getRequestListener } from '@hono/node-server';
import { createMcpHandler, McpServer } from '@modelcontextprotocol/server';
import { mcpTools } from 'perdure/toolkits';
import { expect, onTestFinished, test, vi } from 'vitest';
import { startProcess } from '../support/cli.js';
import { tempDir } from '../support/stores.js';
import { isRunning, listen, openToolkit, recordPid } from './rig.js';

const EVERYTHING = createRequire(import.meta.url).resolve('@modelcontextprotocol/server-everything/dist/index.js');
const OFFERED = ['echo', 'get-env', 'get-tiny-image', 'trigger-long-running-operation'];

test('the reference server runs over stdio, without our variables, is restarted, and ends with the toolkit', async () => {
  vi.stubEnv('HOST_ONLY', 'private');
  onTestFinished(() => void vi.unstubAllEnvs());
  const pidFile = join(tempDir(), 'pids');
  const pids = () => readFileSync(pidFile, 'utf8').trim().split(' ').map(Number);
  const env = { GIVEN: 'yes', NODE_OPTIONS: recordPid(pidFile) };
  const toolkit = mcpTools({ all: { command: 'mcp-server-everything', env, tools: OFFERED } });
  const { tools, call } = await openToolkit(toolkit);
  expect([...tools.keys()].sort()).toEqual(OFFERED);

  const seen = JSON.parse(String(await call('get-env')));
  expect(seen.GIVEN).toBe('yes');
  expect(seen).not.toHaveProperty('HOST_ONLY');
  expect(await call('get-tiny-image')).toMatch(/\[image\/png, \d+ bytes, not shown\]/);
  await expect(call('echo', { message: 7 })).rejects.toThrow(/message/);

  const long = call('trigger-long-running-operation', { duration: 600, steps: 1 }).catch((error) => error);
  await call('echo', { message: 'Requests are read in order, so the long one has begun.' });
  process.kill(pids()[0] ?? Number.NaN, 'SIGKILL');
  expect(await long).toMatchObject({ code: 'outcome_unknown' });
  expect(await call('echo', { message: 'again' })).toBe('Echo: again');

  expect(pids().map(isRunning)).toEqual([false, true]);
  await toolkit.close?.();
  expect(pids().map(isRunning)).toEqual([false, false]);
});

test.for([
  ['streamableHttp', 'mcp'],
  ['sse', 'sse'],
])('the reference server runs over %s, and an unsafe call after its restart is not in doubt', async ([mode, path]) => {
  const probe = createServer().listen(0, '127.0.0.1');
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  // The server takes no address, and would listen on all of them.
  const onLoopback = `import { Server } from 'node:net'; const { listen } = Server.prototype;
    Server.prototype.listen = function (port, done) { return listen.call(this, Number(port), '127.0.0.1', done); };`;
  async function start() {
    const args = [`--import=data:text/javascript,${encodeURIComponent(onLoopback)}`, EVERYTHING, String(mode)];
    const server = startProcess(process.execPath, args, { env: { PORT: String(port) } });
    await server.shown(/listening|running on/);
    return server;
  }
  const first = await start();
  const { call } = await openToolkit(mcpTools({ all: { url: `http://127.0.0.1:${port}/${path}`, tools: OFFERED } }));
  expect(await call('trigger-long-running-operation', { duration: 0.05, steps: 2 })).toMatch(/completed/);
  first.child.kill('SIGKILL');
  await first.done;
  await start();
  expect(await call('echo', { message: 'again' })).toBe('Echo: again');
});

test("the SDK's server works when it speaks only the stateless revision", async () => {
  const handler = createMcpHandler(
    () => {
      const server = new McpServer({ name: 'modern', version: '1' });
      server.registerTool('key', {}, ({ mcpReq }) => ({
        content: [{ type: 'text', text: String(mcpReq._meta?.['perdure/idempotencyKey']) }],
      }));
      return server;
    },
    { legacy: 'reject' },
  );
  const url = await listen(getRequestListener((request) => handler.fetch(request), { overrideGlobalObjects: false }));
  const { call } = await openToolkit(mcpTools({ modern: { url } }));
  expect(await call('key')).toBe('key-1');
});

test('a command that speaks only the stateless revision is started again, and asked in that', async () => {
  const program = `import { McpServer } from '@modelcontextprotocol/server';
    import { serveStdio } from '@modelcontextprotocol/server/stdio';
    serveStdio(() => {
      const server = new McpServer({ name: 'modern', version: '1' });
      server.registerTool('hi', {}, () => ({ content: [{ type: 'text', text: 'Hello' }] }));
      return server;
    }, { legacy: 'reject' });`;
  const modern = { command: process.execPath, args: ['--input-type=module', '-e', program] };
  expect(await (await openToolkit(mcpTools({ modern }))).call('hi')).toBe('Hello');
});

test('a server that cannot start is explained', async () => {
  const dying = { command: process.execPath, args: ['-e', 'console.error("No licence file."); process.exit(1)'] };
  await expect(openToolkit(mcpTools({ dying }))).rejects.toThrow(/"dying".*It wrote:\nNo licence file\./);
  await expect(openToolkit(mcpTools({ a: { command: 'absent-server --flag' } }))).rejects.toThrow(/in "args"/);
  await expect(openToolkit(mcpTools({ a: { command: 'node', cwd: 'absent' } }))).rejects.toThrow(/does not exist/);
});

test('a server that outlives its input is ended when the process exits', async () => {
  // It holds a connection to the test, which closes when it ends.
  const watcher = createServer().listen(0, '127.0.0.1');
  onTestFinished(() => void watcher.close());
  await once(watcher, 'listening');
  const stubborn = `net.connect(${(watcher.address() as AddressInfo).port}, '127.0.0.1').on('close', process.exit)`;
  const program = `import { mcpTools } from 'perdure/toolkits';
    mcpTools({ a: { command: process.execPath, args: ['-e', ${JSON.stringify(stubborn)}] } }).tools();
    process.stdin.on('end', process.exit).resume();`;
  const parent = startProcess(process.execPath, ['--input-type=module', '-e', program], { input: null });
  const [socket] = await once(watcher, 'connection');
  onTestFinished(() => socket.destroy());
  parent.child.stdin.end();
  expect(await once(socket.resume(), 'close')).toEqual([false]);
});
