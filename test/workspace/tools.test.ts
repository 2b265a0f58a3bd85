import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { bubblewrap, gvisor, type Sandbox, type SandboxBackend, type SandboxSpec, sandboxTools } from 'perdure/sandbox';
import { beforeEach, describe, expect, onTestFinished, test } from 'vitest';
import { sandboxGone } from '../../src/sandbox/limits.js';
import { needBackend } from '../sandbox/support.js';
import { eventsOf, latch, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb } from '../support/stores.js';
import { folderWith, needBubblewrap, puppet, read, resultsOf, sh, turn, write } from './rig.js';

const stdoutOf = (result: string) => JSON.parse(result).stdout;
const js = (code: string) => ({ tool: 'run_code', args: { language: 'javascript', code } });

/** Real sandboxes, in which a command with `pattern` runs, and then never reports. */
function stalling(pattern: RegExp) {
  const real = bubblewrap();
  const stalled = latch();
  const made: Sandbox[] = [];
  const backend: SandboxBackend = {
    ...real,
    async create(spec) {
      const sandbox = await real.create(spec);
      const run = sandbox.run.bind(sandbox);
      made.push(sandbox);
      sandbox.run = async (command) => {
        const result = await run(command);
        if (!pattern.test(command.source)) return result;
        stalled.open();
        return new Promise(() => {});
      };
      return sandbox;
    },
  };
  return { backend, made, stalled: stalled.opened };
}

onEachStore('sandbox tools', (newDb) => {
  beforeEach((context) => needBubblewrap(context));

  test('a command that was cut runs again on another worker, from the last revision', async () => {
    const db = await newDb();
    const { backend, stalled, made } = stalling(/second/);
    const first = await openRuntime({ db, agents: [puppet({ backend })] });
    expect(await turn(first, 's', sh('echo first > log; echo out; echo err >&2; exit 3'))).toEqual([
      '{"exitCode":3,"stdout":"out\\n","stderr":"err\\n"}',
    ]);
    await first.session('s').send(JSON.stringify([sh('echo second >> log; cat log')]));
    await stalled;
    await first.close({ graceSeconds: 0 });
    expect(made.map(({ alive, workspace }) => alive || existsSync(workspace))).toEqual([false]);

    const second = await openRuntime({ db, agents: [puppet()] });
    expect((await resultsOf(second.session('s'))).map(stdoutOf)).toEqual(['first\nsecond\n']);
  });

  test('a fork has the files of its sequence number, and changes them without approval', async () => {
    const runtime = await openRuntime({ db: await newDb(), agents: [puppet()] });
    await turn(runtime, 's', sh('echo one > log'));
    const { seq } = await runtime.session('s').state();
    await turn(runtime, 's', sh('echo two >> log; touch later'));
    const fork = await runtime.session('s').fork({ at: seq, input: JSON.stringify([sh('echo fork >> log; cat *')]) });
    expect((await resultsOf(fork)).map(stdoutOf)).toEqual(['one\nfork\n']);
    expect(await turn(runtime, 's', read('log'))).toEqual(['one\ntwo\n']);
  });
});

describe('on bubblewrap', () => {
  beforeEach((context) => needBubblewrap(context));

  test('parallel calls run in order and lose no change, however long a hook takes', async () => {
    const delaysMs = [60, 40, 20];
    const hooks = { afterTool: () => setTimeout(delaysMs.shift() ?? 0) };
    const runtime = await openRuntime({ agents: [puppet({}, { hooks })] });
    const edit = { tool: 'edit_file', args: { path: 'log', oldText: 'b', newText: '$&B' } };
    const calls = [
      write('log', 'a'),
      sh('printf b >> log'),
      edit,
      write('dir/x', 'x'),
      sh('printf c >> log; cat dir/x >> log'),
    ];
    expect((await turn(runtime, 's', ...calls, read('log'))).at(-1)).toBe('a$&Bcx');
  });

  test('ready sandboxes that turn out to be dead are passed over, even by a command that is unsafe', async () => {
    const real = bubblewrap();
    const made: Sandbox[] = [];
    const stocked = latch();
    async function create(spec: SandboxSpec) {
      const sandbox = await real.create(spec);
      if (made.push(sandbox) === 4) setImmediate(stocked.open);
      return sandbox;
    }
    const options = { backend: { ...real, create }, warm: 3, network: { hosts: ['example.invalid'] } };
    const runtime = await openRuntime({ agents: [puppet(options)] });
    await turn(runtime, 'first', sh('true'));
    await stocked.opened;
    for (const sandbox of made) sandbox.push = () => Promise.reject(sandboxGone('its node was lost'));
    expect((await turn(runtime, 'second', sh('echo ran'))).map(stdoutOf)).toEqual(['ran\n']);
  });

  test('a call waits behind one that needs approval, and the session parks meanwhile', async () => {
    const runtime = await openRuntime({ agents: [puppet({ approval: ['write_file'] })] });
    const session = await runtime.start('puppet', JSON.stringify([write('a', 'yes'), sh('cat a')]));
    const { status, requests } = await session.settled();
    expect([status, await eventsOf(session, 'tool.started')]).toEqual(['waiting', []]);
    await session.answer(requests[0].id, { decision: 'approve' });
    expect(stdoutOf((await resultsOf(session))[1])).toBe('yes');
  });

  test('a limit gives the model an error, and files past the quota are not kept', async () => {
    const limits = { diskMb: 1, outputBytes: 1000 };
    const runtime = await openRuntime({ agents: [puppet({ limits, maxFiles: 5 })] });
    const results = await turn(
      runtime,
      's',
      { tool: 'shell', args: { command: 'sleep 60', timeoutSeconds: 0.1 } },
      sh('echo kept > a; yes'),
      sh('rm a; for n in 1 2 3; do head -c 600000 /dev/zero > $n; done'),
      sh('touch 1 2 3 4 5 6'),
      write('big', 'x'.repeat(2 ** 20)),
      sh('ls'),
    );
    expect(results).toEqual([
      expect.stringMatching(/^Error: .*0\.1 seconds/),
      expect.stringMatching(/^Error: .*1000 bytes.*y\\ny/),
      expect.stringMatching(/^Error: .*disk limit of 1 MB.*as they were/),
      expect.stringMatching(/^Error: .*limit of 5 files/),
      expect.stringMatching(/^Error: .*disk limit/),
      '{"exitCode":0,"stdout":"a\\n","stderr":""}',
    ]);
  });

  test('file tools follow links inside the workspace, and no path or link out of it', async () => {
    const outside = folderWith({ secret: 'host' });
    const runtime = await openRuntime({ agents: [puppet()] });
    await turn(
      runtime,
      's',
      sh(`mkdir d; echo in > d/f; ln -s /workspace/d good; ln -s ${outside} abs; ln -s ../.. d/up; ln -s loop loop`),
    );
    const ways = ['abs/secret', `d/up${outside}/secret`, `..${outside}/secret`, `${outside}/secret`];
    const results = await turn(
      runtime,
      's',
      read('good/f'),
      read('loop'),
      ...ways.map(read),
      ...ways.map((way) => write(`${way}2`, '')),
    );
    expect(results.slice(0, 2)).toEqual(['in\n', expect.stringContaining('loop of links')]);
    for (const result of results.slice(2)) expect(result).toMatch(/^Error: .*outside the workspace/);
    expect(existsSync(join(outside, 'secret2'))).toBe(false);
  });

  test('with a network a command is logged, in doubt after a cut, and asked about in a fork', async () => {
    const server = createServer((_request, response) => response.end('served')).listen(0, '127.0.0.1');
    onTestFinished(() => void server.close());
    await once(server, 'listening');
    const host = `127.0.0.1:${(server.address() as AddressInfo).port}`;
    const network = { hosts: [host] };
    const db = sqliteDb();
    const { backend, stalled } = stalling(/cut/);
    const first = await openRuntime({ db, agents: [puppet({ backend, network })] });
    expect((await turn(first, 's', sh(`curl -s http://${host}/page > page`), read('page')))[1]).toBe('served');
    const [logged] = await eventsOf(first.session('s'), 'sandbox.requests');
    expect(logged.data.requests).toMatchObject([{ target: `http://${host}/page`, status: 200 }]);

    const fork = await first.session('s').fork({ at: 1, effects: 'recorded' });
    expect((await fork.settled()).requests).toMatchObject([{ kind: 'approval', tool: 'shell' }]);

    await first.session('s').send(JSON.stringify([sh('echo cut > page'), sh('cat page')]));
    await stalled;
    await first.close({ graceSeconds: 0 });
    const session = (await openRuntime({ db, agents: [puppet({ network })] })).session('s');
    const { requests } = await session.settled();
    expect(requests).toMatchObject([{ kind: 'in_doubt', args: { command: 'echo cut > page' } }]);
    await session.answer(requests[0].id, { decision: 'failed' });
    expect(stdoutOf((await resultsOf(session))[1])).toBe('served');
  });

  test('a repository seeds a workspace with its commit, and without its address', async () => {
    const repository = folderWith({ 'a.txt': 'one' });
    const git = (...args: string[]) =>
      execFileSync('git', ['-C', repository, '-c', 'user.name=t', '-c', 'user.email=t@example.com', ...args]);
    git('init', '-q');
    git('add', '.');
    git('commit', '-qm', 'First');
    git('tag', 'v1');
    git('rm', '-q', 'a.txt');
    git('commit', '-qm', 'Second');
    const runtime = await openRuntime({ agents: [puppet({ seed: { git: repository, ref: 'v1' } })] });
    const [result] = await turn(
      runtime,
      's',
      sh(`cat a.txt; git status -s; git log --format=%s; grep -rl ${repository} .`),
    );
    expect(stdoutOf(result)).toBe('oneFirst\n');

    const wrong = await openRuntime({ agents: [puppet({ seed: { git: repository, ref: 'v2' } })] });
    expect(await turn(wrong, 's', sh('ls'))).toEqual([expect.stringMatching(/cannot be seeded.*v2/)]);
  });
});

test("on gVisor a session's variables outlast an edit, and do not reach its fork", async (context) => {
  const backend = gvisor();
  await needBackend(context, backend);
  const python = (code: string) => ({ tool: 'run_code', args: { language: 'python', code } });
  const runtime = await openRuntime({ agents: [puppet({ backend })] });
  const sum = python("print(globals().get('n', 0) + int(open('d/n').read())); open('d/n', 'w').write('5')");
  expect(stdoutOf((await turn(runtime, 's', python('n = 41'), write('d/n', '1'), sum))[2])).toBe('42\n');
  await runtime.session('s').fork({ id: 'f' });
  expect((await turn(runtime, 'f', sum)).map(stdoutOf)).toEqual(['5\n']);
});

test('a guardrail that redacts results leaves the workspace whole', async () => {
  const runtime = await openRuntime({
    agents: [puppet({}, { guardrails: [{ redact: true, patterns: { word: '\\w{30}' } }] })],
  });
  expect((await turn(runtime, 's', write('a', '#'), read('a')))[1]).toBe('#');
});

test('on QuickJS there is no shell, and code shares the files with the other tools', async () => {
  const names = sandboxTools({ backend: 'quickjs', name: 'js' }).map(({ name }) => name);
  expect(names).toEqual(['js_run_code', 'js_read_file', 'js_write_file', 'js_edit_file', 'js_list_files']);
  const runtime = await openRuntime({ agents: [puppet({ backend: 'quickjs' })] });
  const code = "const fs = require('fs'); fs.writeFileSync('b', fs.readFileSync('a', 'utf8') + '!')";
  expect(await turn(runtime, 's', write('a', 'hi'), js(code), read('b'))).toEqual([
    'Wrote a.',
    '{"exitCode":0,"stdout":"","stderr":""}',
    'hi!',
  ]);
});

test('a folder seeds a workspace, without its keys or the store that lies in it', async () => {
  const folder = folderWith({ 'src/a.txt': 'a\nb\nb\n', '.env': 'KEY=1', 'image.png': Buffer.of(255) });
  const runtime = await openRuntime({ db: join(folder, 'my.db'), agents: [puppet({ seed: { folder } })] });
  const edit = (oldText: string) => ({ tool: 'edit_file', args: { path: 'src/a.txt', oldText, newText: '' } });
  const lines = { tool: 'read_file', args: { path: 'src/a.txt', firstLine: 2, lines: 1 } };
  expect(
    await turn(runtime, 's', { tool: 'list_files' }, lines, edit('b'), edit('z'), read('image.png'), write('src', '')),
  ).toEqual([
    'image.png (1)\nsrc/\nsrc/a.txt (6)',
    'b\n',
    expect.stringContaining('2 times'),
    expect.stringContaining('does not hold'),
    expect.stringContaining('not UTF-8'),
    expect.stringContaining('is a folder'),
  ]);
});

test('a back end that is missing is an error, and the command does not run', async () => {
  const marker = join(folderWith({}), 'ran');
  const runtime = await openRuntime({ agents: [puppet({ backend: bubblewrap({ program: '/no/such/bwrap' }) })] });
  expect(await turn(runtime, 's', sh(`touch ${marker}`))).toEqual([expect.stringMatching(/^Error: .*(bwrap|Linux)/)]);
  expect(existsSync(marker)).toBe(false);
});

test.for([
  [{ backend: 'docker' }, 'must be one of bubblewrap, gvisor, quickjs, kubernetes'],
  [{ backend: null }, 'a name or a back end'],
  [{ netwrok: {} }, 'Did you mean "network"'],
  [{ approval: ['shel'] }, 'Did you mean "shell"'],
  [{ seed: './repo' }, '{ folder } or { git }'],
  [{ seed: { folder: './missing' } }, 'there is no folder'],
  [{ backend: () => {} }, 'a name or a back end'],
  [{ backend: 'kubernetes' }, 'needs an "image" or a "warmPool"'],
  [{ kubernetes: { image: 'x' } }, '"backend" is not kubernetes'],
] as const)('the options %j are refused', ([options, message]) => {
  expect(() => sandboxTools(options as never)).toThrow(message);
});
