import { join } from 'node:path';
import { workflow } from 'perdure';
import { fromPython } from 'perdure/python';
import { describe, expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { tempDir } from '../support/stores.js';
import { AGENTS, effectsIn, needPython } from './support.js';

const PATIENT = { timeout: 30_000 };

async function start(context, input, options = {}) {
  const cwd = tempDir();
  const plain = fromPython(join(AGENTS, 'plain.py'), {
    name: 'plain',
    python: needPython(context),
    cwd,
    uses: [workflow({ name: 'double', run: (_, n) => Number(n) * 2 })],
    tools: {
      read: { effect: 'read' },
      put: { effect: 'idempotent' },
      pay: { approval: true },
      confirm: { approval: true, approver: 'user' },
      slow: { timeoutSeconds: 1 },
    },
    retry: { firstSeconds: 0.01 },
  });
  const runtime = await openRuntime({ agents: [plain] });
  const session = await runtime.start('plain', input, options);
  const answer = async (reply) => {
    await session.answer((await session.settled()).requests[0].id, reply);
    return session.settled();
  };
  return { session, answer, effects: () => effectsIn(cwd) };
}

describe('a Python function', () => {
  test('may print, write to descriptor 1 and read its input', async (context) => {
    const { session } = await start(context, { do: 'noisy' });
    expect((await session.settled()).output).toBe('a\nb\u2028\0😀');
  });

  test("knows whom it serves, and a tool's approval may be that user's to give", async (context) => {
    const { session, answer } = await start(context, { do: 'served' }, { user: 'ada', metadata: { plan: 'pro' } });
    expect((await session.settled()).requests).toMatchObject([{ tool: 'confirm', approver: 'user' }]);
    expect((await answer({ decision: 'approve' })).output).toEqual(['ada', { plan: 'pro' }, session.id]);
  });

  test('has every verb, and repeats no step after a wait', async (context) => {
    const { answer, effects } = await start(context, { do: 'verbs' });
    expect((await answer({ decision: 'reply', value: 'Ada' })).output).toEqual([{ value: 7 }, 42, 'Ada']);
    expect(effects()).toEqual(['first']);
  });

  test('runs calls at once, and finishes them while another waits for approval', async (context) => {
    const { session, answer, effects } = await start(context, { do: 'parallel' });
    expect((await session.settled()).requests).toMatchObject([{ kind: 'approval', tool: 'pay' }]);
    expect((await answer({ decision: 'approve', args: { cents: 2 } })).output).toEqual([{ cents: 2 }, 1, 2]);
    expect(effects()).toEqual(['met', 'met']);
  });

  test('catches the same errors in a replay, with their classes', async (context) => {
    const { answer } = await start(context, { do: 'catches' });
    expect((await answer({ decision: 'reply', value: 1 })).output).toEqual([
      ['python_error', true],
      ['not_serializable', false],
      ['duplicate_key', false],
    ]);
  });

  test('that raises fails the turn with its own line', async (context) => {
    const { session } = await start(context, { do: 'raises' });
    const { status, error } = await session.settled();
    expect(status).toBe('failed');
    expect(error.message).toMatch(/^ZeroDivisionError.*plain\.py", line \d+, in raises\s+return 1 \/ 0/s);
  });

  test('is ended when its session parks', async (context) => {
    const { effects } = await start(context, { do: 'parks' });
    await expect.poll(effects, PATIENT).toEqual(['stopped']);
  });

  test('is ended by a cancel, with the call under way', async (context) => {
    const { session, effects } = await start(context, { do: 'hangs' });
    await expect.poll(effects, PATIENT).toEqual(['begun']);
    await session.cancel();
    await expect.poll(effects, PATIENT).toEqual(['begun', 'cancelled']);
  });

  test('settles the doubt when an unsafe tool finishes after its timeout', async (context) => {
    const { session } = await start(context, { do: 'late' });
    await expect.poll(async () => (await session.state()).output, PATIENT).toBe('late');
    expect((await eventsOf(session, 'tool.completed'))[0].data.settledBy).toBe('late outcome');
  });
});

describe('when Python dies', () => {
  test('a cut unsafe call is in doubt, and is not run again', async (context) => {
    const { session, answer, effects } = await start(context, { do: 'dies', tool: 'wire' });
    expect((await session.settled()).requests).toMatchObject([{ kind: 'in_doubt', tool: 'wire' }]);
    expect((await answer({ decision: 'done', result: 'seen' })).output).toBe('seen');
    expect(effects()).toEqual(['first', expect.stringMatching(/^act /)]);
  });

  test('a cut idempotent call runs again with the same key', async (context) => {
    const { session, effects } = await start(context, { do: 'dies', tool: 'put' });
    expect((await session.settled()).output).toBe('acted');
    expect(effects()).toEqual(['first', expect.stringMatching(/^act \S+/), effects()[1]]);
  });

  test('a cut model call is made again', async (context) => {
    const { session } = await start(context, { do: 'dies_in_model' });
    expect((await session.settled()).output).toBe('Hello');
    expect(await eventsOf(session, 'model.started')).toHaveLength(2);
  });

  test.for([
    ['always_dies', 5, /died 5 times.*exited with status 3/],
    ['always_dies_in_tool', 3, /exited with status 3 in the middle of this call/],
  ])('%s fails in the end', async ([name, runs, message], context) => {
    const { session, effects } = await start(context, { do: name });
    expect((await session.settled()).error.message).toMatch(message);
    expect(effects()).toHaveLength(runs);
  });
});

describe('an agent that cannot load says why:', () => {
  test.for([
    ['no interpreter', 'a.py', '', /could not be started.*PERDURE_PYTHON/, './no-python'],
    ['no file', 'b.py', '', /There is no file .*b\.py/],
    ['a missing package', 'a.py', 'import absent_one', /No module named 'absent_one'.*line 1.*Install it for/s],
    ['a missing framework', 'a.py', 'import langchain_aws', /Run: .* -m pip install langchain-aws$/],
    ['bad syntax', 'a.py', 'def (', /SyntaxError.*a\.py, line 1/],
    ['a misspelt name', 'a.py:grpah', 'graph = print', /nothing named grpah. Did you mean "graph"/],
    ['no agent', 'a.py', 'agent = 3', /It is a int, which cannot be run/],
    ['a crash', 'a.py', 'import os; print("oh"); os._exit(7)', /exited with status 7. oh/],
  ])('%s', async ([, target, source, message, python = undefined], context) => {
    const cwd = project({ 'a.py': source }).dir;
    const agents = [fromPython(target, { name: 'a', cwd, python: python ?? needPython(context) })];
    const session = await (await openRuntime({ agents })).start('a', 'Hi');
    expect((await session.settled()).error.message).toMatch(message);
  });
});

test('the command line runs a .py file, and its prints stay out of the JSON', async (context) => {
  const files = { 'echo.py': 'def run(turn):\n    print("hello")\n    return turn.input.upper()\n' };
  const { json, stderr } = await project(files, { PERDURE_PYTHON: needPython(context) }).perdure(
    'run',
    'echo.py',
    'hi',
    '--json',
  );
  expect(json()).toMatchObject({ agent: 'echo', output: 'HI' });
  expect(stderr).toContain('hello');
});

test.for([
  [{ config: { recursionLimt: 3 } }, /unknown option "recursionLimt". Did you mean "recursionLimit"/],
  [{ config: { context: { since: new Date(0) } } }, /"config.context.since" is not JSON/],
  [{ state: [] }, /"state" must be an object/],
] as const)('the option %j is refused', ([options, why]) => {
  expect(() => fromPython('a.py', { name: 'a', ...Object(options) })).toThrow(why);
});
