// An agent for two releases to share. Run as a script, it parks a session at a confirmation in its second turn.
import { fileURLToPath } from 'node:url';
import { AgentTool, FunctionTool, Gemini, LlmAgent, setLogger } from '@google/adk';
import { createRuntime } from 'perdure';
import { fromAdk } from 'perdure/adk';
import { z } from 'zod';

setLogger(null);

export function parkedShop(url, act) {
  process.env.GOOGLE_GEMINI_BASE_URL = new URL(url).origin;
  const model = new Gemini({ model: 'gemini-2.5-flash', apiKey: 'dummy-key-for-tests' });
  const parameters = z.object({ item: z.string().toLowerCase() });
  const pick = new FunctionTool({
    name: 'pick',
    description: 'pick',
    parameters,
    execute({ item }, { state }) {
      state.set('basket', item);
      return act(`pick ${item}`);
    },
  });
  const pay = new FunctionTool({
    name: 'pay',
    description: 'pay',
    parameters,
    execute({ item }, context) {
      if (context.toolConfirmation) return act(`pay ${item}`);
      return context.requestConfirmation({ hint: 'Sure?' });
    },
  });
  const clerk = new AgentTool({ agent: new LlmAgent({ name: 'clerk', model, tools: [pay] }) });
  const shop = new LlmAgent({ name: 'shop', model, instruction: 'Basket: {basket?}', tools: [pick, clerk] });
  return fromAdk(shop, { name: 'shop' });
}

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  const [db, url] = process.argv.slice(2);
  const effects = [];
  const runtime = await createRuntime({ db, agents: [parkedShop(url, (effect) => effects.push(effect))] });
  const session = await runtime.start('shop', 'Hi.');
  await session.settled();
  await session.send('A lamp.');
  await session.settled();
  await runtime.close();
  console.log(JSON.stringify([session.id, ...effects]));
}
