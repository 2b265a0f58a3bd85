import { agent, type RuntimeOptions, type Session, tool } from 'perdure';
import { type ScriptedReply, type ScriptedRequest, scriptedModel } from 'perdure/testing';
import { PerdureError } from '../../src/kernel/errors.js';
import { openRuntime } from '../support/runtime.js';

/** What a provider would refuse in a transcript. */
function flawsOf(messages: ScriptedRequest['messages']) {
  const ids = (index: number, type: string) => {
    const content = messages[index]?.content;
    return Array.isArray(content)
      ? content.flatMap((part) => (part.type === type && 'toolCallId' in part ? part.toolCallId : []))
      : [];
  };
  const flaws = [-1, ...messages.keys()]
    .filter((index) => String(ids(index, 'tool-call')) !== String(ids(index + 1, 'tool-result')))
    .map((index) => `The calls of message ${index} do not match the results after it.`);
  return messages.at(-1)?.role === 'assistant' ? [...flaws, 'It ends with a reply.'] : flaws;
}

/** An agent whose two turns hold parallel calls, an approval, a call in doubt and a child with an effect. */
export async function shop(db: string, options: RuntimeOptions = {}) {
  const effects: string[] = [];
  const flaws: string[] = [];
  const asked: ScriptedRequest[] = [];
  const model = (script: Record<string, ScriptedReply[]>) =>
    scriptedModel((request) => {
      const { messages, input } = request;
      asked.push(request);
      flaws.push(...flawsOf(messages));
      const turn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
      return script[input]?.[turn.filter(({ role }) => role === 'assistant').length] ?? `Done: ${input}`;
    });
  const effect = (name: string, more = {}) =>
    tool({
      name,
      input: { type: 'object' },
      ...more,
      execute() {
        effects.push(name);
        if (name === 'wire') throw new PerdureError('outcome_unknown', 'The line dropped.');
        return `${name} ${effects.length}`;
      },
    });
  const packer = agent({ name: 'packer', model: model({ pack: [{ tool: 'ship' }] }), tools: [effect('ship')] });
  const charge = { tool: 'charge', args: { cents: 5 } };
  const clerk = agent({
    name: 'clerk',
    instructions: 'Sell.',
    model: model({
      buy: [{ text: 'On it.', calls: [{ tool: 'look' }, charge, { tool: 'note' }] }],
      deliver: [{ tool: 'wire' }, { tool: 'packer', args: { input: 'pack' } }],
      notes: [{ tool: 'note' }, { tool: 'packer', args: { input: 'rest' } }, { tool: 'note' }],
      other: [{ tool: 'charge', args: { cents: 6 } }],
    }),
    tools: [
      tool({ name: 'look', effect: 'read', execute: () => 'in stock\0 😀' }),
      effect('charge', { approval: true }),
      effect('note', { effect: 'idempotent' }),
      effect('wire'),
      packer,
    ],
  });
  const runtime = await openRuntime({ db, agents: [clerk], ...options });

  /** Runs both turns. */
  async function story(id = 's') {
    const session = await runtime.start('clerk', 'buy', { id });
    await agree(session);
    await session.send('deliver');
    await agree(session);
    return session;
  }
  return { runtime, story, effects, flaws, asked };
}

/** Says yes to every request until the session ends, and returns the tools that it approved. */
export async function agree(session: Session) {
  const approved: string[] = [];
  for (;;) {
    const [request] = (await session.settled()).requests;
    if (!request) return approved.sort();
    if (request.kind === 'approval') approved.push(String(request.tool));
    await session.answer(request.id, { decision: request.kind === 'approval' ? 'approve' : 'done' });
  }
}

export async function textOf(lines: AsyncIterable<string>) {
  let text = '';
  for await (const line of lines) text += line;
  return text;
}
