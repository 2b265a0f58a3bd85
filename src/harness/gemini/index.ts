import {
  asText,
  checkKeys,
  type Definition,
  harness,
  messageOf,
  misconfigured,
  type Price,
  partsProblem,
  subjectOf,
} from '../adapter.js';
import { checkOptions, checkSeconds, type OutsideOptions } from '../outside/options.js';
import { fold } from './look.js';
import { runTurn } from './run.js';
import { type Connection, connect, isRefusal, ONCE, type Service } from './service.js';
import type { JobRequest } from './settings.js';

export interface GeminiAgentOptions extends OutsideOptions, Connection {
  /** Google's id for Deep Research, Antigravity or a managed agent of yours. */
  agent: string;
  /** More fields of each `interactions.create`, such as `environment` and `agent_config`. */
  request?: JobRequest;
  /** Dollars per million tokens. Without it, tokens are counted and cost nothing. */
  price?: Price;
  /** How long the session parks between two looks at the job. Default 10. */
  pollSeconds?: number;
  /** A job that runs for longer is cancelled. Default 7200. */
  timeoutSeconds?: number;
}

const OPTIONS = ['agent', 'request', 'price', 'pollSeconds', 'timeoutSeconds', 'apiKey', 'baseUrl'];
const REQUEST = [
  'agent_config',
  'environment',
  'system_instruction',
  'tools',
  'response_format',
  'labels',
  'service_tier',
];
const CANCEL_ATTEMPTS = 8;

/** An agent that Google hosts. Each turn starts a background job, and follows it through crashes and deploys. */
export function geminiAgent(options: GeminiAgentOptions): Definition<string> {
  const subject = subjectOf('Gemini agent', options);
  checkOptions(subject, options, OPTIONS);
  const { agent, request = {}, price, pollSeconds = 10, timeoutSeconds = 7200, apiKey, baseUrl, ...common } = options;
  if (typeof agent !== 'string' || !agent) throw misconfigured(subject, `"agent" must be Google's id for the agent.`);
  if (baseUrl !== undefined && !/^https?:\/\/./.test(baseUrl))
    throw misconfigured(subject, '"baseUrl" must be an http or https URL.');
  checkSeconds(subject, { pollSeconds, timeoutSeconds });
  checkKeys(`${subject}, in "request"`, request, REQUEST);
  if (request.tools?.some(({ type }) => type === 'function'))
    throw misconfigured(subject, 'a hosted agent cannot call functions here. Give it an MCP server instead.');

  const service = (): Promise<Service> => connect(subject, { apiKey, baseUrl });
  const pollMs = pollSeconds * 1000;
  const canceller = cancellerOf(common.name, service, pollMs);
  const settings = {
    subject,
    agent,
    request,
    price,
    pollMs,
    timeoutMs: timeoutSeconds * 1000,
    canceller: canceller.name,
  };
  return harness({
    ...common,
    kind: 'gemini',
    asksItself: true,
    takesSignals: false,
    fold,
    uses: [canceller],
    toolNames: ['start', 'plan'],
    inputProblem: partsProblem,
    prices: price && { [agent]: price },
    secrets: (apiKey ? [apiKey] : []).concat(common.secrets ?? []),
    ready: async () => void (await service()),
    run: async (turn): Promise<string> => runTurn(turn, await turn.work(service), settings),
  });
}

/** A parked session that is cancelled runs no code, so a session of this harness is started to tell Google. */
function cancellerOf(name: string, service: () => Promise<Service>, pollMs: number): Definition {
  const cancel = async (id: string): Promise<string> =>
    (await service()).cancel(id, {}, ONCE).then(
      ({ status }) => status,
      // A job that has ended meanwhile cannot be cancelled, and need not be.
      (error: unknown) => (isRefusal(error) ? messageOf(error) : Promise.reject(error)),
    );
  const definition = harness({
    name,
    async run(turn) {
      for (let attempt = 1; ; attempt++) {
        const act = (): Promise<string> => cancel(asText(turn.input));
        const { result, error } = await turn.step(`cancel.${attempt}`, act, { effect: 'idempotent', permitted: true });
        if (!error) return result;
        if (attempt === CANCEL_ATTEMPTS) return turn.end({ status: 'failed', stopReason: 'error', error });
        await turn.sleep(`wait.${attempt}`, { ms: pollMs * attempt });
      }
    },
  });
  // A dot in its name keeps it out of listings, and callers from starting it.
  return { ...definition, name: `${name}.cancel` };
}
