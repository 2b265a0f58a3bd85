import { isLastCall, type Purpose, speaksToUser } from '../conversation/purpose.js';
import type { Services } from '../definition/definition.js';
import type { Ending, StopReason } from '../kernel/events.js';
import type { Turn } from '../kernel/turn.js';
import { TAINT } from '../tool/taint.js';
import { judgeReply, readAnswer } from './answer.js';
import { canShorten, fitContext, shorten } from './context/context.js';
import { recallForTurn } from './context/recall.js';
import { ACTIVE_AGENT } from './delegate.js';
import { drift, NUDGE } from './drift.js';
import { AgentNoted, PromptSet } from './events.js';
import { guarded } from './guardrails/guardrails.js';
import { REFLECTION, stepRequest } from './request.js';
import { type Blueprint, blueprintOf, isOwnAgent, type Setup, setUp } from './setup.js';
import type { Transcript } from './state.js';
import { endingOf, explainCut, limitReached } from './stop.js';

type AgentTurn = Turn<Transcript>;

/** A call outside the usual steps: the model gets one more message, and may call no tool. */
type Aside = { purpose: Purpose; ask: string };

const REFLECT: Aside = {
  purpose: REFLECTION,
  ask: 'A call failed. Do not call a tool yet. In a few sentences, say what went wrong and how you will correct it.',
};

function lastCall(limit: StopReason): Aside {
  return {
    purpose: `last_call:${limit}`,
    ask: 'You have reached a limit and cannot call any more tools. Give your best final answer from what you have.',
  };
}

/**
 * One turn of an agent. Each round reads where the turn stands from the transcript and does the one thing that is due,
 * so the loop keeps no state of its own and a resume is just another round.
 */
export async function runAgent(turn: AgentTurn, blueprint: Blueprint, services: Services): Promise<Ending> {
  const setups = new Map<unknown, Setup>();
  const setUpFor = async (name: unknown): Promise<Setup> => {
    const chosen = typeof name === 'string' ? blueprintOf(await services.agentFor(turn, name)) : blueprint;
    const setup = await setUp(chosen, services, turn);
    setups.set(name, setup);
    return setup;
  };
  const setupOf = (name: unknown): Setup | Promise<Setup> => {
    // An agent that was handed the conversation may have been switched off since the last round.
    const held = typeof name === 'string' && services.agentFor(turn, name);
    return held instanceof Promise ? held : (setups.get(name) ?? setUpFor(name));
  };

  for (;;) {
    const { calls, caller } = turn.state.turn;
    if (calls.length > 0) await settleCalls(turn, await setupOf(caller), services);
    const setup = await setupOf(turn.memo[ACTIVE_AGENT]);
    const ending = await guarded(turn, setup.guards, () => advance(turn, setup, services));
    if (ending) return ending;
  }
}

function settleCalls(turn: AgentTurn, { tools, options, guards }: Setup, services: Services): Promise<unknown> {
  const seconds = options.limits?.seconds;
  const remainingMs = seconds && seconds * 1000 - turn.runningMs;
  const hooks = options.hooks && [options.hooks];
  const { guardrails, policies } = guards.own;
  const open = turn.state.turn.calls.filter(({ output }) => !output);
  return Promise.all(
    open.map(({ key, tool: name, args, problem }) =>
      services.callTool(turn, { key, name, args, problem, tools, guardrails, policies, hooks, remainingMs }),
    ),
  );
}

/** With no call open: ends the turn, or calls the model, or tells it something first. */
async function advance(turn: AgentTurn, setup: Setup, services: Services): Promise<Ending | undefined> {
  const { options } = setup;
  const position = turn.state.turn;
  const { direct, lastWord, failure } = position;
  if (direct) return { status: 'completed', stopReason: 'return_direct', output: direct.output };
  if (lastWord) {
    const parsed = await turn.work(() => readAnswer(turn, lastWord.text, setup.output));
    return { status: 'stopped', stopReason: lastWord.limit, output: 'value' in parsed ? parsed.value : undefined };
  }
  if (failure) {
    if (failure.code === 'context' && (await shorten(turn, setup, services))) return undefined;
    if (failure.code !== 'max_seconds' || options.atLimit !== 'answer') return endingOf(failure);
    return void (await callModel(turn, setup, services, lastCall('max_seconds')));
  }

  const drifting = options.drift === false ? undefined : drift(turn.state, options.drift ?? {});
  const limit = drifting === 'stop' ? 'drift' : limitReached(turn, options.limits ?? {});
  // At a limit, a message that was meant to steer stays in the inbox and gets a turn of its own.
  if (!limit && (await turn.takeSteering()) > 0 && setup.guards.input.length > 0) return undefined;
  const { reply } = position;
  const verdict = reply && (await turn.work(() => judgeReply(turn, reply, setup)));
  if (verdict && !('repair' in verdict)) return reply.cutOff ? explainCut(verdict, services.budgeted(turn)) : verdict;
  if (limit && options.atLimit !== 'answer') return { status: 'stopped', stopReason: limit };
  if (verdict) turn.record(AgentNoted({ reason: 'repair', text: verdict.repair }));
  if (!limit && drifting === 'nudge') turn.record(AgentNoted({ reason: 'drift', text: NUDGE }));
  await callModel(
    turn,
    setup,
    services,
    limit ? lastCall(limit) : options.reflect && position.stumbled ? REFLECT : undefined,
  );
  return undefined;
}

/** The outcome is not used here: the transcript folds it, and the next round acts on that. */
async function callModel(turn: AgentTurn, setup: Setup, services: Services, aside: Aside | undefined): Promise<void> {
  const { options, prompt, promptDigest, models, role, guards } = setup;
  if (setup.memory) await recallForTurn(turn, setup.memory);
  if (options.context && !(await fitContext(turn, setup, services))) return;
  const { chars, modelCalls, turn: position } = turn.state;
  const seconds = isLastCall(aside?.purpose) ? undefined : options.limits?.seconds;
  const forced = position.steps === 0 || options.toolChoice === 'none' ? options.toolChoice : undefined;
  const { pinnedChars, resultChars } = setup.recipe;
  const offered = setup.providerTools.filter(guards.offers);
  const providerTools = offered.length > 0 ? offered : undefined;
  const recipe = {
    pinnedChars,
    resultChars,
    purpose: aside?.purpose,
    ask: aside?.ask,
    toolChoice: forced,
    providerTools: providerTools?.map(({ id }) => id),
  };
  if (turn.state.prompt !== promptDigest) turn.record(PromptSet({ digest: promptDigest, ...prompt }));
  await services.callModel(turn, {
    key: `m${modelCalls + 1}`,
    models,
    request: stepRequest(prompt, turn.state, recipe),
    providerTools,
    // What a search or a fetch brings in, outsiders wrote.
    memoIfFound: TAINT,
    inputChars: chars + setup.promptChars,
    labels: {
      purpose: aside?.purpose,
      role,
      prompt: setup.promptLabels?.prompt,
      promptVersion: setup.promptLabels?.promptVersion,
      withheld: guards.withheld,
      agent: isOwnAgent(options, turn.session) ? undefined : options.name,
    },
    intent: recipe,
    retry: options.retry,
    hooks: options.hooks ? [options.hooks, ...guards.hooks] : guards.hooks,
    silent: !speaksToUser(aside?.purpose) || guards.withheld,
    canShorten: () => canShorten(turn.state, setup),
    needsPrice: options.limits?.usd !== undefined,
    maxRunningMs: seconds && seconds * 1000,
  });
}
