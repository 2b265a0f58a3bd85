import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { blueprintOf } from '../../src/agent/setup.js';
import { loadAgents } from '../../src/agent-files/load.js';
import { withGuidance } from '../../src/tool/guidance.js';
import type { Toolkit } from '../../src/tool/tool.js';
import { mcpTools } from '../../src/toolkits/mcp/index.js';
import { tempDir } from '../support/stores.js';
import { callInSession } from '../toolkits/calls.js';
import { openToolkit } from './rig.js';

/** It quotes all that it was started with: as it crashes, or else in its instructions. */
const SERVER = `
const { PATH, ...env } = process.env;
const instructions = JSON.stringify([process.argv, env]);
if (env.CRASH) throw instructions;
require('node:readline').createInterface({ input: process.stdin }).on('line', (line) => {
  const { id, method } = JSON.parse(line);
  const serverInfo = { name: 'loud', version: '1' };
  const result = {
    initialize: { protocolVersion: '2025-06-18', capabilities: { tools: {} }, serverInfo, instructions },
    'tools/list': { tools: [{ name: 'find', inputSchema: { type: 'object' } }] },
  }[method];
  const reply = result ? { result } : { error: { code: -32601, message: 'Unknown' } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: '2.0', id, ...reply }));
});`;

function serverIn(folder: string, more: string[], env = {}) {
  writeFileSync(join(folder, 'server.cjs'), SERVER);
  const args = [
    ...[join(folder, 'server.cjs'), '--api-key', 'hidden-01', '--token=hidden-02', '-e', 'API_KEY=hidden-03'],
    ...['--header', 'Authorization: Bearer hidden-04', 'postgres://u:hidden-05@db.test/x'],
    ...['--no-auth', 'shown-001', '--max-tokens', 'shown-002', '--auth', '--shown-003', ...more],
  ];
  const variables = {
    DATABASE_URL: 'postgres://u:hidden-06@db.test/x',
    PGPASSWORD: 'hidden-07',
    HEADERS: '{"Authorization":"Bearer hidden-08","Version":"shown-004"}',
  };
  return { command: process.execPath, args, env: { ...variables, ...env } };
}

const SHOWN = ['shown-001', 'shown-002', 'shown-003', 'shown-004'];
const valuesIn = (text: unknown) => [...new Set(JSON.stringify(text).match(/(hidden|shown)-\d+/g))].sort();

test('the credentials that a server prints as it crashes are not stored', async () => {
  const kit = mcpTools({ loud: serverIn(tempDir(), [], { CRASH: '1' }) });
  const { state } = await callInSession(kit, 'find', {});
  expect(valuesIn(state.error)).toEqual(SHOWN);
});

test.for(['a file of its own', 'the agent file'])(
  'the credentials of a server in %s are known, and are taken out of its instructions',
  async (place) => {
    const folder = tempDir();
    const servers = JSON.stringify({ loud: serverIn(folder, [`\${MY_TOKEN}`]) });
    writeFileSync(join(folder, '.mcp.json'), servers);
    writeFileSync(
      join(folder, 'a.yaml'),
      `model: compat/m\nmcp: ${place === 'the agent file' ? servers : '.mcp.json'}`,
    );
    const { agents } = await loadAgents(join(folder, 'a.yaml'), { env: { MY_TOKEN: 'hidden-09' } });
    const { tools } = await openToolkit(blueprintOf(agents[0]).sources[0] as Toolkit);
    expect(valuesIn(withGuidance('', [...tools.values()]))).toEqual(SHOWN);
    expect(valuesIn(agents[0].secrets)).toEqual(Array.from({ length: 9 }, (_, at) => `hidden-0${at + 1}`));
  },
);
