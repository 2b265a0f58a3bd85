// An agent for two releases to share. Run as a script, it parks a session at an approval, after a handoff in its second turn.
import { fileURLToPath } from 'node:url';
import { Agent, setTracingDisabled, tool } from '@openai/agents-core';
import { OpenAIProvider } from '@openai/agents-openai';
import { createRuntime } from 'perdure';
import { fromOpenAIAgents } from 'perdure/openai-agents';
import { z } from 'zod';

setTracingDisabled(true);

export function parkedDesk(baseURL, act) {
  const tools = ['pick', 'pay'].map((name) =>
    tool({
      name,
      description: name,
      parameters: z.object({}),
      needsApproval: name === 'pay',
      execute: () => act(name),
    }),
  );
  const desk = new Agent({ name: 'desk', handoffs: [new Agent({ name: 'till', tools })] });
  const modelProvider = new OpenAIProvider({ apiKey: 'dummy-key-for-tests', baseURL });
  return fromOpenAIAgents(desk, { name: 'desk', runConfig: { modelProvider } });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [db, url] = process.argv.slice(2);
  const runtime = await createRuntime({ db, agents: [parkedDesk(url, console.log)] });
  const session = await runtime.start('desk', 'Hi.', { id: 'old' });
  await session.settled().then(() => session.send('A lamp.'));
  await session.settled().finally(() => runtime.close());
}
