import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { agent, prompt, tool } from 'perdure';
import { createClient } from 'perdure/client';
import { loadAgents } from 'perdure/files';
import { scriptedModel } from 'perdure/testing';
import { expect, test } from 'vitest';
import { digest } from '../../src/kernel/ids.js';
import { groupOf } from '../../src/prompts/compare.js';
import { choose } from '../../src/prompts/resolve.js';
import { renderTemplate } from '../../src/prompts/template.js';
import { runCli } from '../support/cli.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { openServer } from '../support/server.js';
import { onEachStore, tempDir } from '../support/stores.js';

const look = tool({
  name: 'look',
  description: 'Look.',
  input: { type: 'object' },
  effect: 'read',
  execute: () => 'seen',
});
const model = scriptedModel(({ instructions = '', step }) =>
  instructions.startsWith('Look') && step === 0 ? { tool: 'look' } : instructions,
);
const support = agent({
  name: 'support',
  model,
  tools: [look],
  instructions: prompt('help', { label: 'live', variables: { shop: 'Acme' } }),
});
const split = (...weights: number[]) => weights.map((weight, index) => ({ version: index + 1, weight }));

onEachStore('prompts', (newDb) => {
  test('versions are numbered without gaps, labels roll back move by move, and all is audited', async () => {
    const runtime = await openRuntime({ db: await newDb() });
    const { prompts } = runtime;
    await prompts.save('help', 'Hello.\nOne.', { label: 'live' });
    await prompts.save('help', 'Hello.\n{{ two }}', { label: 'live' });
    const racing = await Promise.all(['a', 'b', 'c'].map((text) => prompts.save('help', text)));
    expect(racing.map(({ version }) => version).sort()).toEqual([3, 4, 5]);
    expect(await prompts.save('help', 'Hello.\n{{ two }}')).toMatchObject({ version: 2, variables: ['two'] });
    expect((await prompts.diff('help', 1, 'live')).lines.map(({ change }) => change)).toEqual([
      'same',
      'removed',
      'added',
    ]);
    await prompts.label('help', 'live', 5);
    expect((await prompts.rollback('help', 'live')).labels.live[0].version).toBe(2);
    expect((await prompts.rollback('help', 'live', { by: 'ops' })).labels.live[0].version).toBe(1);
    await expect(prompts.rollback('help', 'live')).rejects.toMatchObject({ code: 'conflict' });
    await expect(prompts.label('help', 'live', 9)).rejects.toThrow('no version 9');
    await expect(prompts.label('help', 'live', split(0, 0))).rejects.toThrow('above 0');
    expect(await runtime.tenant('other').prompts.list()).toEqual([]);
    const entries = [];
    for await (const entry of runtime.audit.entries()) entries.push(entry);
    expect(entries.at(-1)).toMatchObject({ type: 'prompt.rolled_back', actor: 'ops', args: { label: 'live' } });
  });

  test('a session keeps its version while it has a share, a fork pins another, and calls are told by version', async () => {
    const { runtime, url, newKey } = await openServer({ db: await newDb(), agents: [support] });
    const client = createClient({ url, key: (await newKey('admin', 'default')).key });
    const { prompts } = client;
    await prompts.save('help', 'Answer for {{ shop }}.', { label: 'live' });
    await prompts.save('help', 'Look for {{ shop }}.');
    const session = await runtime.start(support, 'hi');
    const again = async () => (await session.send('more').then(() => session.settled())).output;
    expect((await session.settled()).output).toBe('Answer for Acme.');
    await prompts.label('help', 'live', split(1e-9, 1));
    expect(await again()).toBe('Answer for Acme.');
    const fork = await client.session(session.id).fork({ at: 1, promptVersion: 2 });
    expect((await fork.settled()).output).toBe('Look for Acme.');
    await expect(session.fork({ promptVersion: 3 })).rejects.toThrow('no version 3');
    await prompts.label('help', 'live', split(0, 1));
    expect(await again()).toBe('Look for Acme.');
    expect((await eventsOf(session, 'model.completed')).map(({ data }) => data.promptVersion)).toEqual([1, 1, 2]);
    expect(await prompts.calls('help')).toMatchObject([
      { version: 2, sessionId: fork.id, tool: 'look', outcome: 'ok' },
    ]);
    expect((await prompts.compare('help')).groups).toMatchObject([
      {
        group: 'v1',
        sessions: 1,
        turns: 2,
        stepsPerTurn: 1,
        tools: [],
        success: { rate: 1, low: expect.closeTo(0.342, 3) },
      },
      { group: 'v2', sessions: 2, turns: 2, stepsPerTurn: 1.5, tools: [{ tool: 'look', calls: 1, errors: 0 }] },
    ]);
    expect((await prompts.compare('help', { per: 'month' })).groups[0].group).toMatch(/^\d{4}-\d\d$/);
    expect((await prompts.compare('help', { until: new Date(1) })).groups).toEqual([]);
    expect((await client.trace(fork.id)).spans[0].children[0].details).toMatchObject({
      prompt: 'help',
      promptVersion: 2,
    });
  });
});

test('a split follows its weights, and periods are in UTC', () => {
  const chosen = Array.from({ length: 4000 }, (_, n) => choose(split(90, 10), digest(n), undefined));
  expect(chosen.filter((version) => version === 2).length / 4000).toBeCloseTo(0.1, 1.5);
  const use = { version: 1, time: Date.parse('2027-01-03T23:30Z') };
  expect((['hour', 'day', 'week', 'month'] as const).map((by) => groupOf(use, by))).toEqual([
    '2027-01-03T23:00Z',
    '2027-01-03',
    '2026-12-28',
    '2027-01',
  ]);
});

test('a template cannot read files, miss a variable or grow without end, and values stay text', async () => {
  const { prompts } = await openRuntime();
  for (const tag of ['include', 'render', 'layout'])
    await expect(prompts.save('p', `{% ${tag} "package.json" %}`)).rejects.toMatchObject({ code: 'invalid_input' });
  await expect(renderTemplate('P', '{{ shop }}', {})).rejects.toThrow('undefined variable: shop');
  await expect(renderTemplate('P', '{% for i in (1..99999999) %}x{% endfor %}', {})).rejects.toThrow('limit');
  expect(await renderTemplate('P', '{{ a }}{% if b %}!{% endif %}', { a: '{{ a }}<' })).toBe('{{ a }}<');
});

test('a missing prompt fails the turn with the command that adds it', async () => {
  const runtime = await openRuntime({ agents: [support] });
  expect((await (await runtime.start(support, 'hi')).settled()).error?.message).toContain('perdure prompt save help');
});

test("an agent file's prompt file becomes a version, which the command line traces and compares", async () => {
  const dir = tempDir();
  writeFileSync(join(dir, 'help.md'), '\ufeffLook for\r\n{{ shop }}.\r\n');
  writeFileSync(
    join(dir, 'a.yaml'),
    'model: { role: main }\nprompt: { name: help, file: help.md, variables: { shop: Acme } }',
  );
  const db = join(dir, 'a.db');
  const runtime = await openRuntime({ ...(await loadAgents(join(dir, 'a.yaml'))), db, models: { main: model } });
  expect((await (await runtime.start('a', 'hi', { id: 's' })).settled()).output).toBe('Look for\nAcme.');
  expect((await runCli(['trace', 's', '--db', db])).stdout).toMatch(
    /└ model scripted\/model .*\[help v1\] → Look for Acme/,
  );
  expect((await runCli(['prompt', 'compare', 'help', '--db', db])).stdout).toMatch(/v1 +1 +100%.*look 1 \(1 failed\)/);
});
