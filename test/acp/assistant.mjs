// A small coding assistant on the official SDK. It notes all that it does in journal.jsonl, in its working folder.
import { randomUUID } from 'node:crypto';
import { appendFileSync, existsSync, writeFileSync } from 'node:fs';
import { Readable, Writable } from 'node:stream';
import { agent, ndJsonStream, PROTOCOL_VERSION, RequestError } from '@agentclientprotocol/sdk';

const note = (entry) => appendFileSync('journal.jsonl', `${JSON.stringify({ pid: process.pid, ...entry })}\n`);
const OPTIONS = ['allow_always', 'allow_once', 'reject_once'].map((kind) => ({ kind, name: kind, optionId: kind }));
const has = (flag) => process.argv.includes(`--${flag}`);
const TAKES = has('media') ? { image: true, audio: true, embeddedContext: true } : {};
const NEEDS = { image: 'image', audio: 'audio', resource: 'embeddedContext' };
const VALUES = { stance: ['ask', 'plan', 'code'], llm: ['small', 'large', 'retired'] };
// Each process starts with these, even for a session that it loads.
const current = { stance: 'ask', llm: 'small' };
let onCancel = () => {};

/** With --modes it has only the older modes, and with --options it has config options too. */
function offer() {
  const values = (id) => VALUES[id].map((value) => ({ value, name: value }));
  const select = (id, category, options) => ({
    type: 'select',
    id,
    name: id,
    category,
    options,
    currentValue: current[id],
  });
  const modes = { currentModeId: current.stance, availableModes: VALUES.stance.map((id) => ({ id, name: id })) };
  const configOptions = [
    select('stance', 'mode', values('stance')),
    select('llm', 'model', [{ group: 'all', name: 'All', options: values('llm') }]),
  ];
  if (has('options')) return { modes, configOptions };
  return has('modes') ? { modes } : {};
}

function set(id, value) {
  if (!VALUES[id]?.includes(value)) throw RequestError.invalidParams();
  current[id] = value === 'retired' ? 'small' : value;
  return offer();
}

async function edit(client, sessionId, update, path) {
  const toolCallId = randomUUID();
  await update({ sessionUpdate: 'tool_call', toolCallId, title: 'Edit', kind: 'edit', rawInput: { path } });
  const asked = { sessionId, toolCall: { toolCallId }, options: OPTIONS };
  const { outcome } = await client.request('session/request_permission', asked);
  note({ did: outcome.optionId ?? outcome.outcome });
  return outcome.optionId;
}

async function prompt({ params: { sessionId, prompt }, client }) {
  if (prompt.some(({ type }) => NEEDS[type] && !TAKES[NEEDS[type]])) throw RequestError.invalidParams();
  const text = prompt.map((block) => block.text ?? '').join('');
  const command = text.split('\n').at(-1);
  const update = (update) => client.notify('session/update', { sessionId, update });
  const say = (text) => update({ sessionUpdate: 'agent_message_chunk', content: { type: 'text', text } });
  note({ did: 'prompt', text, mode: current.stance, model: current.llm });
  await say('Working. ');
  if (command === 'hang') return new Promise((resolve) => (onCancel = () => resolve({ stopReason: 'cancelled' })));
  if (command === 'die' && !existsSync('died')) {
    writeFileSync('died', '');
    process.stderr.write('Out of memory.', () => process.exit(9));
    return new Promise(() => {});
  }
  if (command === 'edit in code mode' && current.stance !== 'code') {
    const { configOptions } = set('stance', 'code');
    await update(
      configOptions
        ? { sessionUpdate: 'config_option_update', configOptions }
        : { sessionUpdate: 'current_mode_update', currentModeId: 'code' },
    );
  }
  if (command.startsWith('edit')) {
    const answer = await edit(client, sessionId, update, command === 'edit anything' ? randomUUID() : 'a.txt');
    if (!answer) return { stopReason: 'cancelled' };
    await say(answer === 'allow_once' ? 'Edited.' : 'Left alone.');
  } else await say(command === 'env' ? JSON.stringify(process.env) : 'Done.');
  await update({ sessionUpdate: 'usage_update', used: 1, size: 9, cost: { amount: 0.25, currency: 'USD' } });
  return { stopReason: 'end_turn' };
}

if (has('tap')) process.stdin.on('data', (bytes) => appendFileSync('wire.jsonl', bytes));

agent({ name: 'assistant' })
  .onRequest('initialize', () => ({
    protocolVersion: PROTOCOL_VERSION,
    agentCapabilities: { loadSession: !has('forgetful'), promptCapabilities: TAKES },
  }))
  .onRequest('session/new', () => {
    note({ did: 'new' });
    return { sessionId: randomUUID(), ...offer() };
  })
  .onRequest('session/load', async ({ params: { sessionId }, client }) => {
    note({ did: 'load' });
    const update = { sessionUpdate: 'agent_message_chunk', content: { type: 'text', text: 'An old reply. ' } };
    await client.notify('session/update', { sessionId, update });
    return has('terse') ? {} : offer();
  })
  .onRequest('session/set_mode', ({ params }) => set('stance', params.modeId) && {})
  .onRequest('session/set_config_option', ({ params }) => ({
    configOptions: set(params.configId, params.value).configOptions,
  }))
  .onRequest('session/prompt', prompt)
  .onNotification('session/cancel', () => {
    note({ did: 'cancel' });
    onCancel();
  })
  .connect(ndJsonStream(Writable.toWeb(process.stdout), Readable.toWeb(process.stdin)));
