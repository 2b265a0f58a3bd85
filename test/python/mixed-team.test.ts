import { once } from 'node:events';
import { createServer } from 'node:http';
import { resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { expect, onTestFinished, test } from 'vitest';
import { project, startProcess } from '../support/cli.js';
import { mockProvider } from '../support/provider.js';
import { needFrameworks, QUIET } from './support.js';

const example = (name: string) => resolve(import.meta.dirname, '../../examples/mixed-team', name);

/** ADK's own server asks Gemini for whole replies, and the mock provider only streams. */
async function wholeGemini() {
  const requests = [];
  const server = createServer(async (request, response) => {
    const body = JSON.stringify(await json(request));
    requests.push(body);
    const part = body.includes('$9')
      ? { text: 'Shipping is $9.' }
      : { functionCall: { name: 'quote', args: { city: 'Oslo' } } };
    response.writeHead(200, { 'content-type': 'application/json' });
    response.end(JSON.stringify({ candidates: [{ content: { role: 'model', parts: [part] }, finishReason: 'STOP' }] }));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return { requests, url: `http://127.0.0.1:${server.address().port}` };
}

function script({ protocol, body }) {
  const sent = JSON.stringify(body);
  if (protocol !== 'anthropic')
    return sent.includes('10 are left')
      ? 'Two lamps are yours.'
      : { calls: [{ tool: 'reserve', args: { item: 'lamp', quantity: 2 } }] };
  if (sent.includes('Shipping is $9.') && sent.includes('Two lamps are yours.')) return 'Confirmed.';
  return { calls: ['stock', 'shipping'].map((tool) => ({ tool, args: { input: 'Two lamps to Oslo.' } })) };
}

test('the mixed team is one tree under one budget, which cannot see the remote model', {
  timeout: 240_000,
}, async (context) => {
  const python = needFrameworks(context);
  const [provider, gemini] = await Promise.all([mockProvider(script), wholeGemini()]);
  const env = { ...provider.env, ...QUIET, GOOGLE_GEMINI_BASE_URL: gemini.url, PERDURE_PYTHON: python };
  const [, url] = await startProcess(python, [example('shipping.py'), '0'], { env }).shown(/Serving on (\S+)\.\s/);
  const { perdure } = project({}, { ...env, SHIPPING_URL: url });

  await perdure('budget', 'set', 'team', '--usd', '1');
  const run = await perdure(
    'run',
    example('agent.ts'),
    'Two lamps to Oslo.',
    '--session',
    'o',
    '--budget',
    'team',
    '--json',
  );
  expect(run.status, run.stderr).toBe(3);
  expect(run.json().requests).toMatchObject([{ kind: 'approval', tool: 'reserve' }]);
  await perdure('approve', 'o', run.json().requests[0].id);
  expect((await perdure('resume', example('agent.ts'), 'o', '--json')).json()).toMatchObject({ output: 'Confirmed.' });

  const { stdout } = await perdure('tree', 'o');
  for (const member of [/stock-.*completed/, /shipping-.*completed/]) expect(stdout).toMatch(member);
  const { total, byAgent } = (await perdure('cost', 'o', '--json')).json();
  expect([provider.requests.length, gemini.requests.length, total.steps]).toEqual([4, 2, 4]);
  expect(byAgent.flatMap(({ agent, usd }) => (usd > 0 ? agent : [])).sort()).toEqual(['orders', 'stock']);
  expect((await perdure('budget', 'show', 'team', '--json')).json().spentUsd).toBeCloseTo(total.usd, 5);
});
