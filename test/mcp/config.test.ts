import { mkdirSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { blueprintOf } from '../../src/agent/setup.js';
import { loadAgents } from '../../src/agent-files/load.js';
import type { Toolkit } from '../../src/tool/tool.js';
import { readConfig } from '../../src/toolkits/mcp/config.js';
import { mcpTools } from '../../src/toolkits/mcp/index.js';
import { wasNeverSent } from '../../src/toolkits/mcp/refusal.js';
import { tempDir } from '../support/stores.js';
import { openToolkit, said, unrulyServer } from './rig.js';

const url = 'http://127.0.0.1:1/mcp';
/** Writes a variable, which a plain string cannot hold without a lint error. */
const ref = (name: string) => `\${${name}}`;
const read = (given: unknown, env = {}) => Object.fromEntries(readConfig(given, env).servers);

function folderWith(files: Record<string, string>) {
  const folder = tempDir();
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), text);
  }
  return folder;
}

test.for<[object, object]>([
  [
    { type: 'http', url, env: {}, args: [], description: 'CRM', gallery: true, version: '1' },
    { type: 'http', url },
  ],
  [
    { type: 'streamable-http', url, timeout: 90_000 },
    { url, timeoutSeconds: 90, silenceSeconds: 90 },
  ],
  [{ type: 'stdio', command: 'a', env: { N: 1, GONE: null }, dev: { watch: '*' } }, { env: { N: '1' } }],
  [{ command: 'a', disabled: false, autoApprove: [], sandboxEnabled: false, sandbox: {} }, { command: 'a' }],
])("an editor's block %j loads, alone or in a whole file", ([block, options]) => {
  const servers = { a: block, off: { command: ref('UNSET'), disabled: true } };
  for (const given of [servers, { mcpServers: servers, theme: 'dark' }, { servers, inputs: [] }]) {
    expect(read(given)).toMatchObject({ a: options });
    expect(Object.keys(read(given))).toEqual(['a']);
  }
});

test('a list of tools with "*" offers them all', () => {
  expect(read({ a: { type: 'local', command: 'a', tools: ['*'] } }).a).not.toHaveProperty('tools');
});

test.for<[object, RegExp]>([
  [{ type: 'ws', url }, /"type" is "ws", but must be one of stdio/],
  [{ type: 'http', command: 'a' }, /type "http" needs a "url"/],
  [{ url, oauth: { clientId: 'a' } }, /in "oauth": in "redirectUrl": expected the public address/],
  [{ url, headersHelper: './sign' }, /"headersHelper" is not supported/],
  [{ command: 'a', sandboxEnabled: true }, /does not confine/],
  [{ command: 'a', aproval: true }, /Did you mean "approval"/],
  [{ command: 'a', envFile: 'absent.env' }, /cannot read .*absent\.env/],
  [{ command: 'a', args: [ref('UNSET')] }, /"args" needs the variable UNSET/],
  [{ command: 'a', env: { KEY: ref('input:api-key') } }, /needs the variable MCP_INPUT_API_KEY/],
  [{ command: ref('config:python.path') }, /only an editor can fill in/],
])('the block %j is refused, with the cause', ([block, words]) => {
  expect(() => read({ mcpServers: { a: block } })).toThrow(words);
});

test("a program's own block is taken as written, also under the names that wrap a file's servers", () => {
  const warn = vi.spyOn(process, 'emitWarning').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const own = { servers: { command: 'sh', args: ['-c', `echo ${ref('A')}`] }, mcpServers: { url } };
  expect(read(own, { A: 'filled' })).toMatchObject(own);
  expect(warn).not.toHaveBeenCalled();
  read({ a: { url, headers: { authorization: ref('A') } } });
  expect(warn).toHaveBeenCalledWith(expect.stringContaining('give the server a "type"'));
});

test("VS Code's file is read with its comments, variables and env file, from the workspace's folder", () => {
  const folder = folderWith({
    '.env': 'FROM_FILE="a b"\nBOTH=file',
    '.vscode/mcp.json': `\ufeff{ // Ours
      "inputs": [{ "id": "api-key", "type": "promptString" }], /* "servers": 1, */
      "servers": { "a": {
        "command": "${ref('userHome')}${ref('/')}run", "envFile": "${ref('workspaceFolder')}/.env",
        "args": ["${url}", "a,]", "${ref('env:LEVEL')}", "${ref('UNSET:-low')}",],
        "env": { "BOTH": "${ref('input:api-key')}" },
      } },
    }`,
  });
  const config = readConfig(join(folder, '.vscode/mcp.json'), { LEVEL: 'high', MCP_INPUT_API_KEY: 'dummy' });
  const env = { FROM_FILE: 'a b', BOTH: 'dummy' };
  const options = { command: join(homedir(), 'run'), args: [url, 'a,]', 'high', 'low'], env, cwd: folder };
  expect(config).toEqual({ servers: [['a', options]], secrets: ['dummy'] });
});

test('a file that is not JSON is named, without its text', () => {
  const path = join(folderWith({ '.mcp.json': '{\n"token": "dummy"\n"a": 1 }' }), '.mcp.json');
  expect(() => mcpTools(path)).toThrow(/\.mcp\.json is not valid JSON\. Look at line 3\.$/);
});

const BLOCK = JSON.stringify({ type: 'http', url: ref('URL'), headers: { 'X-Sign': ref('env:SIGN') } });
const SERVERS = `{ "crm": ${BLOCK}, "off": { "command": "${ref('UNSET')}", "disabled": true } }`;

test.for([
  `mcp: ${SERVERS}`,
  `mcpServers: ${SERVERS}`,
  `mcp: { "mcpServers": ${SERVERS} }`,
  `mcp: { "inputs": [], "servers": ${SERVERS} }`,
  `mcp: { servers: ${BLOCK} }`,
  'mcp: .mcp.json',
])('an agent file reaches its server with %s', async (yaml) => {
  const server = await unrulyServer([{ name: 'find' }], ({ reply }) => reply(said('Found')));
  const signs: unknown[] = [];
  server.heard.on('tools/call', (_params, headers) => signs.push(headers['x-sign']));
  const folder = folderWith({ 'a.yaml': `model: compat/m\n${yaml}`, '.mcp.json': `{ "mcpServers": ${SERVERS} }` });
  const { agents, secrets = [] } = await loadAgents(join(folder, 'a.yaml'), { env: { URL: server.url, SIGN: 'sign' } });
  const { call } = await openToolkit(blueprintOf(agents[0]).sources[0] as Toolkit);
  expect(await call('find')).toBe('Found');
  expect(signs).toEqual(['sign']);
  expect([...secrets, ...(agents[0].secrets ?? [])]).toContain('sign');
});

test.for([
  ['mcp:\n  mcpServers:\n    a:\n      comand: a', ':5: mcp.mcpServers.a.comand: unknown key. Did you mean "command"?'],
  ['mcp:\n  a:\n    comand: a', ':4: mcp.a.comand: unknown key. Did you mean "command"?'],
  ['mcpServers:\n  a: { url: "http://a", auth: {} }', ':3: mcpServers.a: The server: "auth" is not supported.'],
  [
    'mcp: { a: { command: a } }\nmcpServers: { a: { command: a } }',
    ':3: mcpServers.a: The MCP server "a" is given twice',
  ],
  ['mcp: absent.json', ':2: mcp: mcpTools: cannot read'],
])('a mistake in %j is placed', async ([yaml, words]) => {
  const folder = folderWith({ 'a.yaml': `model: compat/m\n${yaml}` });
  await expect(loadAgents(join(folder, 'a.yaml'), { env: {} })).rejects.toThrow(words);
});

test("an agent file takes OAuth's options, and keeps the client's secret out of the log", async () => {
  const oauth =
    '{ redirectUrl: "https://a.example/v1/oauth/callback", clientId: shop, clientSecret: written-in-the-file }';
  const server = `{ url: "https://b.example", oauth: ${oauth}, approval: writes, approver: user, elicitation: false }`;
  const folder = folderWith({ 'a.yaml': `model: compat/m\nmcp: { crm: ${server} }` });
  const { agents } = await loadAgents(join(folder, 'a.yaml'), { env: {} });
  expect(agents[0].secrets).toContain('written-in-the-file');
});

test('a request counts as unsent only if no connection was made', () => {
  const failed = (cause: object) => wasNeverSent(new TypeError('fetch failed', { cause }));
  const unreachable = { code: 'EHOSTUNREACH', syscall: 'connect' };
  const unsent = [{ code: 'ENOTFOUND' }, { code: 'CERT_HAS_EXPIRED' }, unreachable, new AggregateError([unreachable])];
  expect(unsent.map(failed)).toEqual([true, true, true, true]);
  expect([{ code: 'ECONNRESET' }, { code: 'EHOSTUNREACH', syscall: 'read' }].map(failed)).toEqual([false, false]);
});
