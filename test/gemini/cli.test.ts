import { expect, test } from 'vitest';
import { project } from '../support/cli.js';
import { interactions } from './service.js';

test('a job outlives a killed `perdure run`, and `cancel` then `resume` stops it at Google', async () => {
  const google = await interactions();
  const file = `import { geminiAgent } from 'perdure/gemini';
    export default geminiAgent({ name: 'research', agent: 'x', baseUrl: '${google.url}', pollSeconds: 0.1 });`;
  const { start, perdure } = project({ 'agent.mjs': file }, { GEMINI_API_KEY: 'dummy', PERDURE_LEASE_MS: '1000' });
  const run = start('run', 'agent.mjs', 'Why?', '--session', 's');
  await google.until(() => google.seen.length > 1);
  run.child.kill('SIGKILL');
  await run.done;
  await perdure('cancel', 's');
  expect((await perdure('resume', 'agent.mjs', 's', '--json')).json().status).toBe('cancelled');
  expect(google.jobs.map(({ status }) => status)).toEqual(['cancelled']);
});
