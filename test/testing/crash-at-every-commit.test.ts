import { setTimeout } from 'node:timers/promises';
import { agent, type Effect, tool, workflow } from 'perdure';
import { crashAtEveryCommit, type Scenario, scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';

/** An agent that sends one email. `latencyMs` passes before the effect, whatever the abort signal says. */
function mailer(effect: Effect, latencyMs = 0): Scenario {
  const sent: string[] = [];
  const send = tool({
    name: 'send',
    effect,
    execute: async (_args, { idempotencyKey }) => sent.push(await setTimeout(latencyMs, idempotencyKey)),
    reconcile: (_args, { idempotencyKey }) => ({ done: sent.includes(idempotencyKey) }),
  });
  const look = tool({ name: 'look', effect: 'read', execute: () => 'seen' });
  const model = scriptedModel([{ calls: [{ tool: 'send' }, { tool: 'look' }] }, 'Sent.']);
  return {
    agent: agent({ name: 'mailer', model, tools: [send, look] }),
    input: 'Go',
    check({ state }) {
      expect(state.output).toBe('Sent.');
      expect(sent).toHaveLength(1);
    },
  };
}

test('a sound agent is crashed before and after each of its commits', async () => {
  const crashes = await crashAtEveryCommit(() => mailer('unsafe'));
  expect(crashes.slice(0, 6).map(({ when, commit }) => `${when} ${commit}`)).toEqual(
    [1, 2, 3].flatMap((n) => [`before ${n}`, `after ${n}`]),
  );
  expect(crashes[0].events).toContain('turn.started');
  expect(crashes.at(-1)?.events).toContain('turn.ended');
});

test('a tool that wrongly declares itself read is caught, with the crash and the log', async () => {
  const error = await crashAtEveryCommit(() => mailer('read')).catch((thrown) => thrown);
  expect(error).toMatchObject({ code: 'check_failed', cause: { name: 'AssertionError' } });
  expect(error.message).toMatch(
    /^The scenario failed with a crash before commit 3 \(tool\.completed.*length of 1 but got 2/,
  );
  expect(error.message).toMatch(/turn\.resumed \{"recovered":true\}[\s\S]*tool\.started .*"attempt":2/);
  expect(error.message).toContain("{ only: { when: 'before', commit: 3 } }");
  await expect(crashAtEveryCommit(() => mailer('read'), { only: { when: 'before', commit: 3 } })).rejects.toThrow(
    'got 2',
  );
  expect(await crashAtEveryCommit(() => mailer('read'), { only: { when: 'after', commit: 1 } })).toHaveLength(1);
});

test('a call that outlives the crash is waited out, so that reconcile is not misled', async () => {
  expect(await crashAtEveryCommit(() => mailer('unsafe', 40))).not.toEqual([]);
});

test('a workflow with an effect outside any step is caught', async () => {
  const run = crashAtEveryCommit(() => {
    let effects = 0;
    const leaky = workflow({
      name: 'leaky',
      run: (ctx) => ctx.step('a', () => 1, { effect: 'read' }).then(() => effects++),
    });
    return { agent: leaky, check: () => expect(effects).toBe(1) };
  });
  await expect(run).rejects.toThrow(/with a crash before commit 2/);
});

test('sleeps and expiries take no time, and children, signals and later turns are crashed too', async () => {
  const crashes = await crashAtEveryCommit(() => {
    const child = workflow({ name: 'child', run: (ctx, input) => ctx.sleep('week', { days: 7 }).then(() => input) });
    const parent = workflow({
      name: 'parent',
      uses: [child],
      async run(ctx, input) {
        if (input === 'again') return ctx.ask('name', 'Who?', { expiry: { seconds: 86_400, value: 'no one' } });
        return [await ctx.run('child', child, input), await ctx.receive('go', { timeout: { days: 1 } })];
      },
    });
    return {
      agent: parent,
      input: 'first',
      followUps: [(session) => session.signal('go', 7), (session) => session.send('again')],
      check({ events }) {
        const outputs = events.filter(({ type }) => type === 'turn.ended').map(({ data }) => data.output);
        expect(outputs).toEqual([['first', 7], 'no one']);
      },
    };
  });
  expect(crashes.flatMap(({ events }) => events)).toEqual(
    expect.arrayContaining(['child.completed', 'wait.completed', 'request.answered']),
  );
});

test('a failure that needs no crash, and a run that never ends, say so', async () => {
  const broken = { ...mailer('unsafe'), check: () => Promise.reject(new Error('Wrong.')) };
  await expect(crashAtEveryCommit(() => broken)).rejects.toThrow('failed without any crash: Wrong.');
  const stuck = workflow({ name: 'stuck', run: (ctx) => ctx.step('hang', () => new Promise(() => {})) });
  await expect(crashAtEveryCommit(() => ({ agent: stuck, check() {} }), { timeoutSeconds: 0.2 })).rejects.toThrow(
    'had not settled after 0.2 s',
  );
});

test('a misspelt or missing check is refused rather than passed', async () => {
  const { check, ...rest } = mailer('unsafe');
  await expect(crashAtEveryCommit(() => ({ ...rest, chek: check }) as never)).rejects.toThrow('Did you mean "check"?');
  await expect(crashAtEveryCommit(() => rest as never)).rejects.toThrow('"check" must be a function');
  await expect(crashAtEveryCommit(rest as never)).rejects.toThrow('pass a function');
  await expect(crashAtEveryCommit(() => mailer('unsafe'), { only: { when: 'after', commit: 99 } })).rejects.toThrow(
    'from 1 to',
  );
});
