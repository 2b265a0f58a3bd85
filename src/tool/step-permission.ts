import { never } from '../kernel/clock.js';
import { type Json, toJson } from '../kernel/json.js';
import type { Effect, Outcome } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { admit } from './admit.js';
import type { ToolPolicy } from './call.js';
import { forkEffectsOf, isRedone } from './fork-effects.js';
import { refuse } from './instead.js';
import { isSimulated, runsLive } from './simulation.js';
import type { Tool } from './tool.js';

/** A harness's step or a send, which the tool gate does not run. */
export interface UngatedStep {
  key: string;
  /** Names its events. */
  kind: string;
  effect: Effect;
  /** What a person who is asked is shown. */
  args: Json;
  /** It only passes on what a person sent, so a fork need not ask about a message that the fork itself was sent. */
  relays?: boolean;
}

/** A step as the tool gate sees it: a tool without arguments. */
export function stepTool(name: string, effect: Effect, execute: Tool['execute']): Tool {
  return {
    kind: 'tool',
    name,
    description: '',
    schema: { json: {}, check: async (value) => ({ value }) },
    effect,
    untrusted: false,
    outward: effect !== 'read',
    returnDirect: false,
    needsApproval: () => false,
    execute,
  };
}

/**
 * Puts a step under the rules of a fork or a simulation, as a workflow's step is. If it may not run, the outcome that
 * stands in for it is recorded under its key. Undefined if no rule applies.
 */
export function permitStep(turn: Turn, policy: ToolPolicy, step: UngatedStep): Promise<void> | undefined {
  const { session } = turn;
  if (step.effect === 'read' || turn.entry(step.key)) return undefined;
  if (isSimulated(session)) {
    if (runsLive(session, session.harness)) return undefined;
  } else if (!isRedone(turn) || step.relays) {
    const { effects } = forkEffectsOf(session);
    if (effects === 'live') return undefined;
    if (effects === 'ask' && step.relays && turn.parts.addressed) return undefined;
  }
  return turn.parts.rehearsing ? never() : decide(turn, policy, step);
}

async function decide(turn: Turn, policy: ToolPolicy, { key, kind, effect, args }: UngatedStep): Promise<void> {
  const call = { key, name: key, args, tools: new Map(), kind: 'step' } as const;
  const admitted = await admit(turn, policy, call, stepTool(key, effect, never));
  const edited = !('instead' in admitted) && admitted.edited;
  const verdict = edited ? refuse('denied', `"${key}" cannot be edited, so it did not run.`) : admitted;
  if (!('instead' in verdict)) return;
  const fields: Outcome =
    'result' in verdict.instead ? { ...verdict.instead, result: toJson(verdict.instead.result) } : verdict.instead;
  turn.record({ type: `${kind}.completed`, data: { key, tool: key, ...fields } });
}
