import {
  BaseAgent,
  type BasePlugin,
  createEvent,
  type Event,
  InMemorySessionService,
  isAgentTool,
  isBaseTool,
  isLlmAgent,
  type RunConfig,
  Runner,
} from '@google/adk';
import {
  ADAPTER_OPTIONS,
  type AdapterOptions,
  asText,
  checkKeys,
  type Definition,
  type HarnessTurn,
  harness,
  type Json,
  misconfigured,
  type PastTurn,
  subjectOf,
} from '../adapter.js';
import { intercepted } from './models.js';

export interface AdkOptions extends AdapterOptions {
  plugins?: BasePlugin[];
  /** The state that each session starts with. */
  state?: Record<string, unknown>;
  runConfig?: RunConfig;
}

/** Runs a Google ADK agent, with its sub-agents, in sessions, with recovery for each model call and tool call. */
export function fromAdk(agent: BaseAgent, options: AdkOptions): Definition {
  const subject = subjectOf('Agent', options);
  checkKeys(subject, options, [...ADAPTER_OPTIONS, 'plugins', 'state', 'runConfig']);
  // An agent from another copy of the package would run, but past the gates.
  if (!(agent instanceof BaseAgent))
    throw misconfigured(
      subject,
      'expected an ADK agent, loaded with "import" from the same copy of @google/adk. Try: npm dedupe',
    );
  const { plugins: _plugins, state: _state, runConfig: _runConfig, ...rest } = options;
  const names = toolNamesOf(agent);
  return harness({
    description: agent.description || undefined,
    ...rest,
    kind: 'adk',
    takesSignals: false,
    toolNames: names.every((name) => name !== undefined) ? names : undefined,
    run: (turn) => intercepted(turn, () => runTurn(turn, agent, options)),
  });
}

/** ADK's session is rebuilt from earlier turns. This turn runs from its top, while the log answers its finished calls. */
async function runTurn(turn: HarnessTurn, agent: BaseAgent, options: AdkOptions): Promise<string> {
  const { name: appName, plugins, state, runConfig } = options;
  const sessionService = new InMemorySessionService();
  const address = { appName, userId: turn.tenant, sessionId: turn.sessionId };
  const session = await sessionService.createSession({ ...address, state: structuredClone(state) });
  const earlier = turn.history.flatMap(eventsOf);
  for (const event of earlier) await sessionService.appendEvent({ session, event });

  const runner = new Runner({ appName, agent, plugins, sessionService });
  const run = runner.runAsync({ ...address, newMessage: userContent(turn.input), runConfig, abortSignal: turn.signal });
  let output = '';
  let failure: Event | undefined;
  for await (const event of run) {
    if (event.partial) continue;
    const text = event.content?.parts?.map((part) => (part.thought ? '' : (part.text ?? ''))).join('');
    if (text) output = text;
    // ADK reports a model's failure as one more event.
    if (event.errorCode && !text) failure = event;
    else if (event.content) failure = undefined;
  }
  if (failure) throw new Error(failure.errorMessage ?? `The model failed with ${failure.errorCode}.`);
  turn.keep((await sessionService.getSession(address))?.events.slice(earlier.length));
  return output;
}

function userContent(input: Json): NonNullable<Event['content']> {
  return { role: 'user', parts: [{ text: asText(input) }] };
}

function eventsOf({ input, kept }: PastTurn): Event[] {
  if (!kept) return [createEvent({ author: 'user', content: userContent(input) })];
  return JSON.parse(JSON.stringify(kept)).map(createEvent);
}

/** A toolset's tools are not known until it is connected to, and neither are those of an agent that is a tool. */
function toolNamesOf(agent: BaseAgent): (string | undefined)[] {
  const own = isLlmAgent(agent) ? agent.tools : [];
  return [
    ...own.map((tool) => (isBaseTool(tool) && !isAgentTool(tool) ? tool.name : undefined)),
    ...agent.subAgents.flatMap(toolNamesOf),
  ];
}
