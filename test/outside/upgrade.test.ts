import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromA2A } from 'perdure/a2a';
import { acpAgent } from 'perdure/acp';
import { geminiAgent } from 'perdure/gemini';
import { expect, test } from 'vitest';
import { officialAgent } from '../a2a/official-agent.js';
import { interactions } from '../gemini/service.js';
import { startProcess } from '../support/cli.js';
import { BUILD_LIMIT_MS, earlierRelease } from '../support/release.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb, tempDir } from '../support/stores.js';

const PARK = `
  import { createRuntime } from 'perdure';
  import { fromA2A } from 'perdure/a2a';
  import { acpAgent } from 'perdure/acp';
  import { geminiAgent } from 'perdure/gemini';

  const { db, gemini, url, a2a, acp } = JSON.parse(process.argv[1]);
  const runtime = await createRuntime({ db, agents: [geminiAgent(gemini), fromA2A(url, a2a), acpAgent(acp)] });
  const research = await runtime.start('research', 'Why?', { id: 'research' });
  const painter = await runtime.start('painter', { state: 'AUTH_REQUIRED' }, { id: 'painter' });
  const coder = await runtime.start('coder', 'edit', { id: 'coder' });
  await painter.answer((await painter.settled()).requests[0].id, { decision: 'reply', value: 'sign in' });
  await Promise.all([painter.settled(), coder.settled()]);
  for await (const { type } of research.events({ follow: true })) if (type === 'wait.started') break;
  await runtime.close();
`;

test('turns that an earlier release parked finish, and repeat nothing', {
  timeout: BUILD_LIMIT_MS,
}, async (context) => {
  const old = await earlierRelease(context);
  const [google, remote, cwd, db] = [await interactions(), await officialAgent('1.0'), tempDir(), sqliteDb()];
  const gemini = { name: 'research', agent: 'x', apiKey: 'dummy-key', baseUrl: google.url, pollSeconds: 0.1 };
  const a2a = { name: 'painter', pollSeconds: 0.05 };
  const acp = {
    name: 'coder',
    command: process.execPath,
    args: [join(import.meta.dirname, '../acp/assistant.mjs')],
    cwd,
  };
  const settings = JSON.stringify({ db, gemini, url: remote.url, a2a, acp });
  void google.job(1).then((job) => job.say('One, '));
  const parking = startProcess(process.execPath, ['--input-type=module', '--eval', PARK, settings], { cwd: old.dir });
  expect(await parking.done).toMatchObject({ status: 0 });

  const runtime = await openRuntime({ db, agents: [geminiAgent(gemini), fromA2A(remote.url, a2a), acpAgent(acp)] });
  const [research, painter, coder] = ['research', 'painter', 'coder'].map((id) => runtime.session(id));
  google.jobs[0].say('two.');
  google.jobs[0].end();
  expect((await research.settled()).output).toBe('One, two.');
  expect((await eventsOf(research, 'model.delta')).map(({ data }) => data.text).join('')).toBe('One, two.');

  await painter.answer((await painter.settled()).requests[0].id, { decision: 'reply', value: 'red' });
  expect((await painter.settled()).output).toBe('Did red');

  await coder.answer((await coder.settled()).requests[0].id, { decision: 'approve' });
  expect((await coder.settled()).output).toBe('Edited.');
  const edits = readFileSync(join(cwd, 'journal.jsonl'), 'utf8').match(/allow_once/g);
  expect([google.jobs.length, remote.heard.length, edits?.length]).toEqual([1, 3, 1]);
});
