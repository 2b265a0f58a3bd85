import { type AgentOptions, agent, type RuntimeOptions, type StartOptions, type ToolOptions, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { eventsOf, openRuntime } from '../support/runtime.js';

type Script = Parameters<typeof scriptedModel>[0];

/** A tool that takes any arguments, and keeps those of each run. */
export function spy(name: string, options: Partial<ToolOptions> = {}) {
  const runs: unknown[] = [];
  const execute: ToolOptions['execute'] = (args, call) => {
    runs.push(args);
    return options.execute ? options.execute(args, call) : 'ok';
  };
  return Object.assign(tool({ name, input: { type: 'object' }, ...options, execute }), { runs });
}

/** A model that makes these calls, one in each step, and then answers with what the last gave. */
export function calling(...calls: [tool: string, args?: unknown][]): Script {
  return ({ step, results }) => {
    const [name, args] = calls[step] ?? [];
    return name ? { tool: name, args } : results.join('|');
  };
}

/** Starts one agent and waits for it to settle. `prompts` has the transcript of each model call, as JSON. */
export async function run(
  script: Script,
  options: Partial<AgentOptions<unknown>>,
  { input = 'Go', start, ...runtimeOptions }: RuntimeOptions & { input?: unknown; start?: StartOptions } = {},
) {
  const prompts: string[] = [];
  const beforeModel = ({ request }: { request: { messages: unknown } }) =>
    void prompts.push(JSON.stringify(request.messages));
  const main = agent({ name: 'main', model: scriptedModel(script), hooks: { beforeModel }, ...options });
  const runtime = await openRuntime({ agents: [main], ...runtimeOptions });
  const session = await runtime.start(main, input, start);
  const state = await session.settled();
  return {
    runtime,
    session,
    state,
    prompts,
    verdicts: async () =>
      (await eventsOf(session, 'guardrail.completed')).map(({ data }) => `${data.stage} ${data.action}`),
    log: async () => JSON.stringify(await eventsOf(session)),
    async answer(answer: Parameters<typeof session.answer>[1]) {
      await session.answer((await session.state()).requests[0]?.id ?? 'none', answer);
      return session.settled();
    },
    async send(text: string) {
      await session.send(text);
      return session.settled();
    },
  };
}
