import { resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { McpServer } from '@agentclientprotocol/sdk';
import {
  asText,
  type Definition,
  type Ending,
  type HarnessTurn,
  harness,
  misconfigured,
  partsProblem,
  subjectOf,
} from '../adapter.js';
import { checkOptions, checkSeconds, type OutsideOptions } from '../outside/options.js';
import { fail, permit, permitTurn } from '../outside/permit.js';
import { keyOf, Reply } from '../outside/reply.js';
import { type Launch, loadSdk } from './assistant.js';
import type { Choices } from './choices.js';
import { type AssistantCall, type Decision, LegEnd, runLeg } from './leg.js';
import { Processes } from './processes.js';
import { fold, type State, Updates } from './updates.js';

export interface AcpAgentOptions extends OutsideOptions {
  /** A program that speaks the Agent Client Protocol on its standard input and output. No shell is used. */
  command: string;
  args?: readonly string[];
  /** Added to a few harmless variables of the worker's, such as `PATH` and `HOME`. */
  env?: Readonly<Record<string, string | undefined>>;
  /** The folder to work in. Default: the worker's. */
  cwd?: string | ((session: { tenant: string; sessionId: string }) => string);
  mcpServers?: McpServer[];
  /** The id of one of the assistant's modes, in which each turn starts. Default: the assistant's own choice. */
  mode?: string;
  /** The id of one of the models that the assistant offers. Default: the assistant's own choice. */
  model?: string;
  /** A turn that is cut off is prompted again, without asking a person. */
  repeatable?: boolean;
  /** How long the process is kept while a permission prompt waits for its answer. Default 300. */
  holdSeconds?: number;
  /** The longest that it may work without ending or asking. It is then cut off. Default 3600. */
  timeoutSeconds?: number;
}

interface Setup {
  name: string;
  processes: Processes;
  launch(): Launch;
  choices: Choices;
  effect: 'idempotent' | 'unsafe';
  timeoutSeconds: number;
}

const OPTIONS = [
  'command',
  'args',
  'env',
  'cwd',
  'mcpServers',
  'mode',
  'model',
  'repeatable',
  'holdSeconds',
  'timeoutSeconds',
];
const KINDS = ['read', 'edit', 'delete', 'move', 'search', 'execute', 'think', 'fetch', 'switch_mode', 'other'];
const ENDINGS: Record<string, Ending> = {
  max_tokens: { status: 'stopped', stopReason: 'max_tokens' },
  max_turn_requests: { status: 'stopped', stopReason: 'max_steps' },
  refusal: { status: 'stopped', stopReason: 'refusal' },
  cancelled: { status: 'cancelled', stopReason: 'cancelled' },
};

/** A coding assistant that speaks the Agent Client Protocol. Each input is one prompt turn. */
export function acpAgent(options: AcpAgentOptions): Definition<string> {
  const subject = subjectOf('Assistant', options);
  checkOptions(subject, options, OPTIONS);
  const { command, args = [], env = {}, cwd = '.', mcpServers = [], mode, model, ...rest } = options;
  const { repeatable = false, holdSeconds = 300, timeoutSeconds = 3600, ...common } = rest;
  if (typeof command !== 'string' || !command) throw misconfigured(subject, '"command" must name a program.');
  if (!Array.isArray(args)) throw misconfigured(subject, `"args" must be a list, as in ['--acp'].`);
  if (typeof repeatable !== 'boolean') throw misconfigured(subject, '"repeatable" must be true or false.');
  for (const [option, id] of Object.entries({ mode, model })) {
    if (id !== undefined && (typeof id !== 'string' || !id))
      throw misconfigured(subject, `"${option}" must be the assistant's id for a ${option}.`);
  }
  checkSeconds(subject, { holdSeconds, timeoutSeconds });
  const processes = new Processes(holdSeconds * 1000);
  const keys = Object.entries(env).flatMap(([name, value]) => (/KEY|TOKEN|SECRET|PASSWORD/i.test(name) && value) || []);

  return harness({
    ...common,
    kind: 'acp',
    asksItself: true,
    takesSignals: false,
    fold,
    toolNames: ['prompt', ...KINDS],
    inputProblem: partsProblem,
    secrets: keys.concat(common.secrets ?? []),
    ready: async () => void (await loadSdk()),
    close: () => processes.close(),
    async run(turn): Promise<string> {
      await permitTurn(turn, subject, 'prompt');
      const { tenant, sessionId } = turn;
      const folder = (): string => resolve(typeof cwd === 'function' ? cwd({ tenant, sessionId }) : cwd);
      return converse(turn, {
        name: common.name,
        processes,
        launch: () => ({ command, args, env, mcpServers, cwd: folder() }),
        choices: { mode, model },
        effect: repeatable ? 'idempotent' : 'unsafe',
        timeoutSeconds,
      });
    },
  });
}

/** Each leg is a step. Between two of them no step is under way, so the session can park while a person decides. */
async function converse(turn: HarnessTurn<State>, { name, effect, timeoutSeconds, ...setup }: Setup): Promise<never> {
  const reply = new Reply(turn, `acp/${name}`);
  const updates = new Updates(turn, reply);
  const step = {
    kind: 'prompt' as const,
    permitted: true,
    effect,
    timeoutSeconds,
    intent: { tool: 'prompt', args: { input: turn.input } },
  };
  let decision: Decision | undefined;
  /** Approved calls whose process had gone by then. Each is allowed once if it is asked for again. */
  const owed: AssistantCall[] = [];
  for (let count = 1; ; count++) {
    const key = keyOf(turn.state, `leg.${count}`);
    const leg = { ...setup, key, turn, updates, decision };
    const { result, error } = await turn.step(key, ({ signal }) => runLeg(leg, signal), step);
    const end = LegEnd.safeParse(result).data;
    if (!end || 'stop' in end) {
      reply.close({ usd: turn.state.turnUsd });
      if (error) return fail(turn, error);
      const { text, answerAt } = turn.state;
      // Without an `end`, a person has settled a doubt, and may have said what came of the turn.
      const output = end || result === undefined ? text.slice(answerAt) || text : asText(result);
      return turn.end({ status: 'completed', stopReason: 'final_answer', ...ENDINGS[end?.stop ?? ''], output });
    }
    const { call, ticket, unheard } = end;
    if (unheard && decision && !decision.refusal) owed.push(decision.call);
    const index = owed.findIndex((approved) => isDeepStrictEqual(approved, call));
    if (index >= 0) owed.splice(index, 1);
    const refusal = index >= 0 ? undefined : await permit(turn, { key: `call.${count}`, ...call, approval: true });
    decision = { call, ticket, refusal };
  }
}
