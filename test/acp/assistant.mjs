// A small coding assistant on the official SDK. It notes all that it does in journal.jsonl, in its working folder.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, PROTOCOL_VERSION } from '@agentclientprotocol/sdk';

const note = (entry) => appendFileSync('journal.jsonl', `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const OPTIONS = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, name: kind, optionId: kind }));
let onCancel = () => {};

async function edit(client, sessionId, update, path) {
  const toolCallId = randomUUID();
  await update({ sessionUpdate: 'tool_call', toolCallId, title: 'Edit', kind: 'edit', rawInput: { path } });
  const asked = { sessionId, toolCall: { toolCallId }, options: OPTIONS };
  const { outcome } = await client.request('session/request_permission', asked);
  note({ did: outcome.optionId ?? outcome.outcome });
  return outcome.optionId;
}

async function prompt({ params: { sessionId, prompt }, client }) {
  const [{ text }] = prompt;
  const command = text.split('\n').at(-1);
  const update = (update) => client.notify('session/update', { sessionId, update });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  note({ did: 'prompt', text });
  await say('Working. ');
  if (command === 'hang') return new Promise((resolve) => (onCancel = () => resolve({ stopReason: 'cancelled' })));
  if (command === 'die' && !existsSync('died')) {
    writeFileSync('died', '');
    process.stderr.write('Out of memory.', () => process.exit(9));
    return new Promise(() => {});
  }
  if (command.startsWith('edit')) {
    const answer = await edit(client, sessionId, update, command === 'edit anything' ? randomUUID() : 'a.txt');
    if (!answer) return { stopReason: 'cancelled' };
    await say(answer === 'allow_once' ? 'Edited.' : 'Left alone.');
  } else await say(command === 'env' ? JSON.stringify(process.env) : 'Done.');
  await update({ sessionUpdate: 'usage_update', used: 1, size: 9, cost: { amount: 0.25, currency: 'USD' } });
  return { stopReason: 'end_turn' };
}

agent({ name: 'assistant' })
  .onRequest('initialize', () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { loadSession: !process.argv.includes('--forgetful') },
  }))
  .onRequest('session/new', () => {
    note({ did: 'new' });
    return { sessionId: randomUUID() };
  })
  .onRequest('session/load', async ({ params: { sessionId }, client }) => {
    note({ did: 'load' });
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'An old reply. ' } };
    await client.notify('session/update', { sessionId, update });
    return {};
  })
  .onRequest('session/prompt', prompt)
  .onNotification('session/cancel', () => {
    note({ did: 'cancel' });
    onCancel();
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
