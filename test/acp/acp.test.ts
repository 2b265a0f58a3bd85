import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Session } from 'perdure';
import { type AcpAgentOptions, acpAgent } from 'perdure/acp';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { eventOf, eventsOf, openRuntime } from '../support/runtime.js';
import { onEachStore, sqliteDb, tempDir } from '../support/stores.js';

const ASSISTANT = join(import.meta.dirname, 'assistant.mjs');

async function setUp(input: string, options: Partial<AcpAgentOptions> = {}, db = sqliteDb()) {
  const cwd = tempDir();
  const settings = { name: 'coder', command: process.execPath, args: [ASSISTANT], cwd, ...options };
  const open = () => openRuntime({ db, agents: [acpAgent(settings)] });
  const runtime = await open();
  const journal = (): { pid: number; did: string; text?: string }[] =>
    JSON.parse(`[${readFileSync(join(cwd, 'journal.jsonl'), 'utf8').trim().replaceAll('\n', ',')}]`);
  const session = await runtime.start('coder', input, { id: 's' });
  return { db, runtime, open, session, journal, deeds: () => journal().map(({ did }) => did) };
}

async function answer(session: Session, reply: Parameters<Session['answer']>[1]) {
  await session.answer((await session.settled()).requests[0].id, reply);
  return session.settled();
}

const gone = (pid: number) => vi.waitFor(() => expect(() => process.kill(pid, 0)).toThrow(), 20_000);

test('a later turn reloads the ACP session, whose replay is not logged again, and a fork starts its own', async () => {
  const { session, journal, deeds } = await setUp('hello');
  expect(await session.settled()).toMatchObject({ output: 'Working. Done.', usage: { usd: 0.25 } });
  await gone(journal()[0].pid);
  await session.send('again');
  await session.settled();
  const said = (await eventsOf(session, 'model.delta')).map(({ data }) => data.text).join('');
  expect(said).toBe('Working. Done.Working. Done.');
  await (await session.fork({ input: 'other', effects: 'live' })).settled();
  expect(deeds()).toEqual(['new', 'prompt', 'load', 'prompt', 'new', 'prompt']);
  expect(journal()[3].text).toBe('again');
  expect(journal()[5].text).toMatch(/User: hello\nYou: Working. Done.*User: again.*other$/s);
});

onEachStore('a permission prompt', (newDb) => {
  test('parks the session, and an answer from another runtime reaches the same process', async () => {
    const { db, session, journal, deeds } = await setUp('edit', {}, await newDb());
    expect(await session.settled()).toMatchObject({
      status: 'waiting',
      requests: [{ kind: 'approval', tool: 'edit', args: { title: 'Edit', input: { path: 'a.txt' } } }],
    });
    const elsewhere = (await openRuntime({ db, worker: false })).session('s');
    expect((await answer(elsewhere, { decision: 'approve' })).output).toBe('Edited.');
    expect(deeds()).toEqual(['new', 'prompt', 'allow_once']);
    expect(new Set(journal().map(({ pid }) => pid)).size).toBe(1);
  });
});

describe('an approval', () => {
  test.each([[{ decision: 'deny' }], [{ decision: 'approve', args: { title: 'Another' } }]] as const)(
    'answered with %j rejects the call',
    async (reply) => {
      expect((await answer((await setUp('edit')).session, reply)).output).toBe('Left alone.');
    },
  );

  test('is not asked for if a rule allows that kind of call', async () => {
    const { session } = await setUp('edit', { tools: { edit: { approval: false } } });
    expect((await session.settled()).output).toBe('Edited.');
  });

  test('that takes long outlives the process, and is honoured once in a new one', async () => {
    const { session, journal, deeds } = await setUp('edit', { holdSeconds: 0.01 });
    await session.settled();
    await gone(journal()[0].pid);
    expect(deeds()).toContain('cancelled');
    expect(await answer(session, { decision: 'approve' })).toMatchObject({ status: 'completed', output: 'Edited.' });
    expect(deeds().slice(-3)).toEqual(['load', 'prompt', 'allow_once']);
    expect(journal().at(-2)?.text).toContain('It was approved');
  });

  test('does not cover another call that the next worker’s process asks for', async () => {
    const { runtime, open, session, deeds } = await setUp('edit anything', { args: [ASSISTANT, '--forgetful'] });
    await session.settled();
    await runtime.close();
    const { requests } = await answer((await open()).session('s'), { decision: 'approve' });
    expect(requests).toMatchObject([{ id: 'r2', tool: 'edit' }]);
    expect(deeds().slice(-2)).toEqual(['new', 'prompt']);
  });
});

describe('a turn that is cut', () => {
  test('by a dying process is in doubt, and a retry carries on in the same ACP session', async () => {
    const { session, journal, deeds } = await setUp('die');
    expect((await session.settled()).requests).toMatchObject([{ kind: 'in_doubt', tool: 'prompt' }]);
    expect(JSON.stringify(await eventsOf(session, 'prompt.failed'))).toContain('code 9. Out of memory.');
    expect((await answer(session, { decision: 'retry' })).output).toBe('Working. Done.');
    expect(deeds()).toEqual(['new', 'prompt', 'load', 'prompt']);
    expect(journal()[3].text).toContain('You were interrupted');
  });

  test('runs again by itself if it is declared repeatable', async () => {
    const { session } = await setUp('die', { repeatable: true });
    expect(await session.settled()).toMatchObject({ status: 'completed', output: 'Working. Done.' });
  });

  test('by a stopping worker is in doubt on the next, where a person can mark it done', async () => {
    const { runtime, open, session, deeds } = await setUp('hang');
    await eventOf(session, 'model.delta');
    await runtime.close({ graceSeconds: 0 });
    expect((await answer((await open()).session('s'), { decision: 'done', result: 'Fine.' })).output).toBe('Fine.');
    expect(deeds()).toEqual(['new', 'prompt', 'cancel']);
  });

  test('by a cancel tells the assistant, and ends its process', async () => {
    const { session, journal, deeds } = await setUp('hang');
    await eventOf(session, 'model.delta');
    await session.cancel();
    expect((await session.settled()).status).toBe('cancelled');
    await gone(journal()[0].pid);
    expect(deeds().at(-1)).toBe('cancel');
  });
});

test('an assistant gets its own variables and not the worker’s, and its keys stay out of the log', async () => {
  vi.stubEnv('DATABASE_URL', 'private');
  onTestFinished(() => void vi.unstubAllEnvs());
  const { output } = await (await setUp('env', { env: { ITS_KEY: 'a-dummy-key-of-its-own' } })).session.settled();
  expect(output).toContain('"ITS_KEY":"[redacted]"');
  expect(output).not.toContain('DATABASE_URL');
});

test('a missing folder is named, and the command is not blamed', async () => {
  const { session } = await setUp('hello', { cwd: join(tempDir(), 'missing') });
  expect((await session.settled()).error?.message).toMatch(/missing: there is no such folder/);
});

test('a command that cannot start fails the turn with the cause, and leaves no doubt', async () => {
  const { session } = await setUp('hello', { command: join(tempDir(), 'missing') });
  const { status, error } = await session.settled();
  expect([status, error?.message]).toEqual(['failed', expect.stringMatching(/Cannot start the assistant.*ENOENT/)]);
});

test.each([
  [{ command: '' }, /must name a program/],
  [{ args: '--acp' }, /must be a list/],
  [{ mode: 1 }, /"mode" must be/],
  [{ repeatable: 'no' }, /true or false/],
  [{ tools: { exec: { approval: false } } }, /no tool "exec"/],
  [{ tools: { edit: { effect: 'read' } } }, /unknown option "effect"/],
  [{ tools: { edit: { approvals: 2, spends: {} } } }, /acts outside Perdure.*takes no "spends"/],
])('the options %j are refused', (options, message) => {
  expect(() => acpAgent({ name: 'a', command: 'b', ...options } as AcpAgentOptions)).toThrow(message);
});
