import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { CLI, project, runCli, startProcess } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { onEachStore } from '../support/stores.js';
import { AGENTS, HOSTED } from './fixtures.js';

onEachStore('the command line', (newDb) => {
  test('an approval with edited arguments, given by another process, runs the call once', async () => {
    const { dir, perdure } = project({ 'a.ts': AGENTS }, { PERDURE_DB: await newDb() });
    const waiting = await perdure('run', 'a.ts', 'charge', '--session', 's1', '--json');
    expect([waiting.status, waiting.json().requests[0].id]).toEqual([3, 'r1']);
    expect((await perdure('approve', 's1', 'r1', '--args', '{"cents":7}', '--by', 'ops')).status).toBe(0);
    expect(await perdure('deny', 's1', 'r1')).toMatchObject({
      status: 2,
      stderr: expect.stringContaining('already been answered'),
    });
    expect((await perdure('resume', 'a.ts', '--json')).json()).toMatchObject([{ id: 's1', output: 'Charged.' }]);
    expect(readFileSync(join(dir, 'ledger'), 'utf8')).toBe('{"cents":7}');
    const events = (await perdure('log', 's1', '--after', '2', '--json')).jsonLines();
    expect(events[0].seq).toBe(3);
    expect(events.find(({ type }) => type === 'request.answered').data.by).toBe('ops');
  });

  test('a killed call waits out the lease, is put to a person, and is not run again', async () => {
    const { dir, perdure } = project({ 'a.ts': AGENTS }, { PERDURE_DB: await newDb(), PERDURE_LEASE_MS: '1000' });
    expect((await perdure('run', 'a.ts', 'crash', '--session', 's1')).signal).toBe('SIGKILL');
    const doubt = await perdure('resume', 'a.ts', 's1');
    expect(doubt.status).toBe(3);
    expect(doubt.stderr).toContain('perdure answer s1 r1 --decision done');
    await perdure('answer', 's1', 'r1', '--decision', 'done', '--result', 'It went through.');
    expect(await perdure('resume', 'a.ts', 's1')).toMatchObject({ status: 0, stdout: 'It went through.\n' });
    expect(readFileSync(join(dir, 'ledger'), 'utf8')).toBe('{"cents":5}');
  });
});

test('the printed command answers its request as pasted, whatever the id holds', async () => {
  const { dir, perdure } = project({ 'a.ts': AGENTS });
  const scope = ['--db', 'my store.db', '--tenant', 'blue'];
  const id = `-it's $(touch x)`;
  const { stderr } = await perdure('run', 'a.ts', 'ask', `--session=${id}`, ...scope);
  const command = /perdure (answer .*)/.exec(stderr)?.[1];
  const pasted = startProcess('sh', ['-c', `"$0" "$1" ${command}`, process.execPath, CLI], { cwd: dir });
  expect((await pasted.done).status).toBe(0);
  expect((await perdure('resume', 'a.ts', ...scope)).stdout).toBe('YOUR ANSWER\n');
  expect((await perdure('ls', '--json', '--db', 'my store.db')).json()).toEqual([]);
});

test('a session takes further messages from run and send, once for each id', async () => {
  const { dir, perdure } = project({ 'a.ts': AGENTS });
  await perdure('run', 'a.ts', 'one', '--session', 's1');
  await Promise.all([1, 2].map(() => perdure('send', 's1', 'two', '--id', 'm2')));
  const piped = await runCli(['run', 'a.ts', '-', '--session', 's1'], { cwd: dir, input: 'three\n' });
  expect(piped.stdout).toBe('Heard: three\n');
  const turns = (await perdure('log', 's1', '--json')).jsonLines().filter(({ type }) => type === 'turn.started');
  expect(turns.map(({ data }) => data.input)).toEqual(['one', 'two', 'three']);
});

test.for([
  ['sum', '{"a":1,"b":2}', 0, { output: { sum: 3 } }],
  ['broken', 'go', 1, { error: { message: 'No stock.' } }],
  ['sum', '{"a":1}', 2, { error: { code: 'invalid_input' } }],
  ['looper', 'go', 4, { stopReason: 'max_steps' }],
] as const)('%s given %s exits with %i', async ([name, input, status, json]) => {
  const result = await project({ 'a.ts': AGENTS }).perdure('run', 'a.ts', input, '--agent', name, '--json');
  expect([result.status, result.json()]).toMatchObject([status, json]);
});

test('Ctrl-C leaves the session resumable and says how, and a cancel then ends it', async () => {
  const { perdure, start } = project({ 'a.ts': AGENTS });
  const running = start('run', 'a.ts', 'go', '--agent', 'nap', '--session', 's1');
  await running.shown(/Waiting for/);
  running.child.kill('SIGINT');
  const { status, stderr } = await running.done;
  expect([status, stderr]).toEqual([130, expect.stringContaining('perdure resume a.ts s1')]);
  await perdure('cancel', 's1');
  const ended = await perdure('resume', 'a.ts', 's1', '--json');
  expect([ended.status, ended.json().status]).toEqual([1, 'cancelled']);
});

test('resume says so when another worker holds the session', async () => {
  const { perdure, start } = project({ 'a.ts': AGENTS }, { PERDURE_LEASE_MS: '600000' });
  await perdure('run', 'a.ts', 'crash', '--session', 's1');
  expect((await start('resume', 'a.ts').shown(/holds s1.*lease runs out in (\d+) min/))[1]).toMatch(/^(9|10)$/);
});

test('JSON is whole and alone although the agent file prints and leaves a timer running', async () => {
  const source = `import { workflow } from 'perdure';
    console.log('loading'); setInterval(() => {}, 1000);
    export default workflow({ name: 'noisy', run: () => (process.stdout.write('running'), 'x'.repeat(2e6)) });`;
  const { perdure, start } = project({ 'a.mjs': source });
  const result = await perdure('run', 'a.mjs', '--session', 's1', '--json');
  expect([result.json().output.length, result.stderr]).toEqual([2e6, 'loading\nrunning']);

  const cutShort = start('log', 's1', '--json', '--follow');
  cutShort.child.stdout.destroy();
  expect(await cutShort.done).toMatchObject({ status: 0, stderr: '' });
});

test('attachments and the key in .env reach the model, and a failed attempt is not printed', async () => {
  const provider = await mockProvider([{ text: 'Your total is 4', cut: 'close' }, 'Your total is 42.']);
  const { perdure } = project({
    'a.js': HOSTED,
    '.env': `OPENAI_BASE_URL=${provider.url}\nOPENAI_API_KEY=dummy-from-file`,
    'order.csv': 'tea,42',
    'dot.png': Buffer.from('iVBORw0KGgo=', 'base64'),
  });
  const { stdout } = await perdure('run', 'a.js', 'Total?', '--file', 'order.csv', '--image', 'dot.png');
  expect(stdout).toBe('Your total is 42.\n');
  const [{ headers, body }] = provider.requests;
  expect(headers.authorization).toBe('Bearer dummy-from-file');
  expect(JSON.stringify(body.messages)).toMatch(/Total\?.*tea,42.*data:image\/png;base64,iVBORw0KGgo=/);
});

test("control characters in a model's text are spelled out by show and log", async () => {
  const { perdure } = project({ 'a.ts': AGENTS });
  await perdure('run', 'a.ts', '\x1b[2J\u009b\u202e', '--session', 's1');
  for (const { stdout } of await Promise.all([perdure('show', 's1'), perdure('log', 's1')]))
    expect(stdout).toContain('Heard: \\u001b[2J\\u009b\\u202e');
});

test('init writes an agent that doctor passes, and overwrites nothing', async () => {
  const { dir, perdure } = project({ '.env': 'MINE=1' });
  expect((await perdure('init', '--json')).json().created).toEqual(['agent.ts', '.gitignore']);
  expect((await perdure('init')).status).toBe(2);
  expect(readFileSync(join(dir, '.env'), 'utf8')).toBe('MINE=1');
  expect((await perdure('doctor', 'agent.ts', '--json')).json()).toMatchObject({ ok: true });
});
