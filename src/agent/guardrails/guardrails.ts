import type { Services } from '../../definition/definition.js';
import type { StoredError } from '../../kernel/errors.js';
import type { Ending } from '../../kernel/events.js';
import { canonical, type Json, toJson } from '../../kernel/json.js';
import { misconfigured } from '../../kernel/options.js';
import { didYouMean } from '../../kernel/suggest.js';
import type { Turn } from '../../kernel/turn.js';
import type { ModelHooks } from '../../model/hooks.js';
import { isSealed } from '../../model/prompt/parts.js';
import type { ProviderTool, ReplyPart } from '../../model/types.js';
import { toolMeant } from '../../net/tool-name.js';
import { type Guardrail, redactionsOf } from '../../tool/guardrail.js';
import { inheritedLayers, type Layers, mayCall, type Policy } from '../../tool/policy.js';
import { reaching } from '../../tool/reach.js';
import { type Redaction, redact, redactText } from '../../tool/redact.js';
import { type Screened, screen, screenAndAsk } from '../../tool/screen.js';
import { ScreeningCompleted, ScreeningStarted } from '../events.js';
import { inputProblem } from '../input.js';
import type { AgentOptions } from '../options.js';
import { mayOffer } from '../provider-tools.js';
import type { Transcript } from '../state.js';
import { OUTPUT_KEY } from './fold.js';
import { bindGuardrails, type CompiledGuardrail } from './kinds.js';

/** What binds an agent in one session. */
export interface Guards {
  /** For the tool gate, which adds the runtime's and the ancestors'. */
  own: { guardrails: Guardrail[]; policies: Layers };
  input: Guardrail[];
  output: Guardrail[];
  /** Replies are neither streamed nor shown to readers. */
  withheld: true | undefined;
  /** Redact a reply before it is stored. */
  hooks: ModelHooks[];
  shows(tool: string): boolean;
  /** Whether the model may now be given one of its provider's own tools. */
  offers(tool: ProviderTool): boolean;
}

export function guardsOf(
  options: AgentOptions<unknown>,
  compiled: readonly CompiledGuardrail[],
  services: Services,
  turn: Turn,
): Guards {
  const guardrails = bindGuardrails(compiled, () => services);
  const roles = (options.roles ?? []).map((role) => policyOfRole(options.name, role, services.guards.roles));
  const policies = [options.policy ? [options.policy] : [], roles].filter((layer) => layer.length > 0);
  const layers = [...services.guards.policies, ...inheritedLayers(turn), ...policies];
  const all = [...services.guards.guardrails, ...guardrails];
  const output = reaching(all, 'output');
  const redactions = redactionsOf(all);
  return {
    own: { guardrails, policies },
    input: reaching(all, 'input'),
    output,
    withheld: output.length > 0 || undefined,
    hooks: redactions.length > 0 ? [redactingReplies(redactions)] : [],
    shows: (tool) => mayCall(layers, tool),
    offers: (tool) => !services.isOff(turn, tool.name) && mayOffer(turn, layers, tool),
  };
}

function policyOfRole(agent: string, role: string, roles: Readonly<Record<string, Policy>>): Policy {
  const policy = Object.hasOwn(roles, role) ? roles[role] : undefined;
  if (policy) return policy;
  const hint =
    didYouMean(role, Object.keys(roles)) || ` Set it, as in createRuntime({ policies: { ${role}: { allow: […] } } }).`;
  throw misconfigured(`Agent "${agent}"`, `its role "${role}" has no policy.${hint}`);
}

function redactingReplies(rules: readonly Redaction[]): ModelHooks {
  const clean = (part: ReplyPart, names: readonly string[]): ReplyPart => {
    if (part.type === 'call') {
      // A signed call keeps the name that the model wrote.
      const tool = toolMeant(part.tool, names) ?? part.tool;
      const args = redact(rules, toJson(part.args) ?? null, 'arguments', tool);
      // A parser's complaint quotes the arguments.
      return { ...part, args, problem: part.problem && redactText(rules, part.problem, 'arguments', tool) };
    }
    if (part.type === 'provider-call')
      return { ...part, args: redact(rules, toJson(part.args) ?? null, 'arguments', part.tool) };
    if (part.type === 'provider-result')
      return { ...part, result: redact(rules, toJson(part.result) ?? null, 'result', part.tool) };
    if (part.type === 'source') return { ...part, title: part.title && redactText(rules, part.title, 'output') };
    // A provider refuses signed reasoning that has been changed.
    return part.type === 'reasoning' && isSealed(part.metadata)
      ? part
      : { ...part, text: redactText(rules, part.text, 'output') };
  };
  return {
    afterModel: ({ reply, request }) => ({
      reply: {
        ...reply,
        content: reply.content.map((part) => clean(part, request.tools?.map(({ name }) => name) ?? [])),
        answer: reply.answer && redactText(rules, reply.answer, 'output'),
      },
    }),
  };
}

/** One round of the loop, between the guardrails: no input reaches `advance` unchecked, and no output leaves it so. */
export function guarded(
  turn: Turn<Transcript>,
  guards: Guards,
  advance: () => Promise<Ending | undefined>,
): Promise<Ending | undefined> {
  const held = turn.entry(OUTPUT_KEY)?.intent;
  if (held && ScreeningStarted.is(held) && held.data.value) return screenOutput(turn, guards, held.data.value);
  return guards.input.length + guards.output.length === 0 ? advance() : screenRound(turn, guards, advance);
}

async function screenRound(
  turn: Turn<Transcript>,
  guards: Guards,
  advance: () => Promise<Ending | undefined>,
): Promise<Ending | undefined> {
  if (guards.input.length > 0) await screenInputs(turn, guards);
  const ending = await advance();
  if (ending?.output === undefined || guards.output.length === 0) return ending;
  turn.record(ScreeningStarted({ key: OUTPUT_KEY, value: ending, withheld: true }));
  return screenOutput(turn, guards, ending);
}

/** The transcript folds each outcome: a blocked input leaves it, and becomes the failure that ends the turn. */
async function screenInputs(turn: Turn<Transcript>, { input: guardrails }: Guards): Promise<void> {
  for (const { key, input: value, earlier } of [...(turn.state.unscreened ?? [])]) {
    const screening = { key, guardrails, stage: 'input', value } as const;
    let screened = await (earlier ? screen : screenAndAsk)(turn, screening);
    if ('value' in screened) {
      const problem = inputProblem(screened.value);
      // No one is asked about the input of a turn that was cancelled before its verdict.
      if (earlier && screened.ask) screened = { blocked: screened.ask };
      else if (problem) screened = { blocked: `The input that the guardrails left is invalid. ${problem}` };
    }
    turn.record(ScreeningCompleted({ key, ...outcomeOf(screened, value) }));
  }
}

async function screenOutput(turn: Turn, { output: guardrails }: Guards, ending: Ending): Promise<Ending> {
  const value = ending.output ?? null;
  const screened = await screenAndAsk(turn, { key: OUTPUT_KEY, guardrails, stage: 'output', value });
  const { error, ...change } = outcomeOf(screened, value);
  turn.record(ScreeningCompleted({ key: OUTPUT_KEY, error, ...change }));
  return 'value' in screened
    ? { ...ending, output: screened.value }
    : { status: 'stopped', stopReason: 'guardrail', error };
}

function outcomeOf(screened: Screened, given: Json): { value?: Json; error?: StoredError } {
  if ('blocked' in screened) return { error: { code: 'guardrail', message: screened.blocked } };
  return canonical(screened.value) === canonical(given) ? {} : { value: screened.value };
}
