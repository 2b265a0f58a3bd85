import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Readable, Writable } from 'node:stream';
import { type ContentBlock, client, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk';
import { type AcpAgentOptions, acpAgent } from 'perdure/acp';
import { expect, test } from 'vitest';
import { FILES, PDF, PNG, restarting } from '../outside/restarting.js';
import { tempDir } from '../support/stores.js';

const ASSISTANT = join(import.meta.dirname, 'assistant.mjs');
const linesOf = (cwd: string, name: string) =>
  readFileSync(join(cwd, name), 'utf8')
    .trim()
    .split('\n')
    .map((line) => JSON.parse(line));
const promptsIn = (cwd: string) => linesOf(cwd, 'journal.jsonl').filter(({ did }) => did === 'prompt');

function setUp(flags: string[], options: Partial<AcpAgentOptions> = {}) {
  const cwd = tempDir();
  const args = [ASSISTANT, ...flags];
  return { cwd, ...restarting(() => acpAgent({ name: 'coder', command: process.execPath, args, cwd, ...options })) };
}

/** One prompt turn in a new process, driven by the SDK's own client. Gives the assistant's last message. */
async function bareTurn(cwd: string, flags: string[], earlier: string | undefined, prompt: ContentBlock[]) {
  const child = spawn(process.execPath, [ASSISTANT, ...flags], { cwd });
  let output = '';
  const { agent } = client({ name: 'editor' })
    .onNotification('session/update', ({ params: { update } }) => {
      if (update.sessionUpdate === 'tool_call') output = '';
      if (update.sessionUpdate === 'agent_message_chunk') output += Object(update.content).text;
    })
    .onRequest('session/request_permission', () => ({ outcome: { outcome: 'selected', optionId: 'allow_once' } }))
    .connect(ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)));
  await agent.request('initialize', { protocolVersion: PROTOCOL_VERSION });
  const sessionId = earlier ?? (await agent.request('session/new', { cwd, mcpServers: [] })).sessionId;
  if (earlier) await agent.request('session/load', { sessionId, cwd, mcpServers: [] });
  await agent.request('session/set_config_option', { sessionId, configId: 'llm', value: 'large' });
  await agent.request('session/set_config_option', { sessionId, configId: 'stance', value: 'code' });
  await agent.request('session/prompt', { sessionId, prompt });
  child.stdin.end();
  await once(child, 'close');
  return { sessionId, output };
}

test("with files, a mode, a model and an approval, an assistant is sent what the SDK's own client sends", async () => {
  const flags = ['--options', '--media', '--tap'];
  const wireOf = (cwd: string) =>
    linesOf(cwd, 'wire.jsonl').map(({ params, ...rest }) => ({
      ...rest,
      params: { ...params, sessionId: typeof params?.sessionId, cwd: params?.cwd === cwd },
    }));
  const deedsIn = (cwd: string) => linesOf(cwd, 'journal.jsonl').map(({ pid: _pid, ...deed }) => deed);
  const bare = tempDir();
  const first = await bareTurn(bare, flags, undefined, [
    { type: 'image', data: PNG, mimeType: 'image/png' },
    { type: 'resource', resource: { uri: 'attachment:q%203.pdf', mimeType: 'application/pdf', blob: PDF } },
    { type: 'resource_link', uri: 'https://files.test/cat', name: 'https://files.test/cat' },
    { type: 'audio', data: '+/8=', mimeType: 'audio/wav' },
    { type: 'text', text: 'edit' },
  ]);
  const second = await bareTurn(bare, flags, first.sessionId, [{ type: 'text', text: 'edit' }]);

  const { cwd, send, answer } = setUp(flags, { mode: 'code', model: 'large' });
  await send([...FILES, { type: 'file', data: '-_8', mediaType: 'audio/wav' }, { type: 'text', text: 'edit' }]);
  const outputs = [(await answer({ decision: 'approve' }, { restarts: false })).output];
  await send('edit');
  outputs.push((await answer({ decision: 'approve' })).output);

  expect(outputs).toEqual([first.output, second.output]);
  // The restart in the second wait ends the process that asked. Up to there the two runs are alike, and then a new
  // process is opened as the last one was, is told of the approval, and makes the edit.
  const [wire, expected] = [wireOf(cwd), wireOf(bare)];
  expect(wire.slice(0, expected.length - 1)).toEqual(expected.slice(0, -1));
  const told = { params: { prompt: [{ text: expect.stringMatching(/It was approved.*edit$/s) }] } };
  expect(wire.slice(-6)).toMatchObject([...expected.slice(-6, -2), told, expected.at(-1)]);
  const edits = (folder: string) => deedsIn(folder).filter(({ did }) => did.startsWith('allow'));
  expect(edits(cwd)).toEqual(edits(bare));
  expect(promptsIn(cwd)).toMatchObject(Array(3).fill({ mode: 'code', model: 'large' }));
});

test.each([
  ['--modes', undefined],
  ['--options', 'large'],
])('with %s, the choices hold after a reload that lists none, and a switch lasts for its turn', async (flag, model) => {
  const { cwd, send, answer } = setUp([flag, '--terse'], { mode: 'plan', model });
  await send('edit in code mode');
  expect((await answer({ decision: 'approve' })).output).toBe('Edited.');
  await send('hello');
  expect(promptsIn(cwd)).toMatchObject(['plan', 'code', 'plan'].map((mode) => ({ mode, model: model ?? 'small' })));
});

test.each([
  ['--modes', { mode: 'yolo' }, 'no mode "yolo". It offers: ask, plan, code.'],
  ['--modes', { model: 'large' }, 'no model "large". It offers no choice of model'],
  ['--options', { model: 'huge' }, 'no model "huge". It offers: small, large, retired.'],
  ['--options', { model: 'retired' }, 'given the model "retired", but chose "small".'],
])('with %s, the choice %j fails the turn before any prompt', async (flag, choice, words) => {
  const { cwd, send } = setUp([flag], choice);
  expect((await send('hello')).error).toMatchObject({
    code: 'invalid_config',
    message: expect.stringContaining(words),
  });
  expect(promptsIn(cwd)).toEqual([]);
});

test('a file that the assistant cannot take fails only its own turn, and the recap only names it', async () => {
  const { cwd, send } = setUp([]);
  expect((await send([FILES[1]])).error?.message).toMatch(/"q 3.pdf".*"embeddedContext"/);
  await expect(send([{ type: 'image', data: './cat.png' }])).rejects.toThrow('read it first');
  expect((await send('hello')).status).toBe('completed');
  expect(promptsIn(cwd)).toMatchObject([
    { text: expect.stringContaining('[A file of type application/pdf: q 3.pdf]') },
  ]);
});
