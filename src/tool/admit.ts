import { messageOf } from '../kernel/errors.js';
import { RequestOpened } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Json, sameJson, toJson } from '../kernel/json.js';
import type { Question } from '../kernel/request.js';
import { servedBy } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { Approval, type Facts } from './approval.js';
import type { Call, ToolPolicy } from './call.js';
import { strayKeyProblem } from './edit.js';
import { forkEffectsOf, isRedone } from './fork-effects.js';
import { denial, forbid, type Instead, refuse } from './instead.js';
import { Invocation } from './invocation.js';
import { permission } from './policy.js';
import { reaching } from './reach.js';
import { checkAsMeant } from './repair.js';
import type { Checked } from './schema.js';
import { screen } from './screen.js';
import { isSimulated, simulate } from './simulation.js';
import { expiryOf, type Tool } from './tool.js';

/** The arguments as they are logged, and as the tool's schema parsed them. */
export type Admitted = {
  args: Json;
  parsed: unknown;
  edited?: boolean;
  /** Set if an approval rests on facts. If they have changed, it calls `onChange`, asks again, and gives the new verdict. */
  recheck?(onChange: () => void): Promise<Admitted | Instead | undefined>;
};

/** `ask` is set if a person must approve, to the reason if there is more to say. That person is an operator, unless `marks` say otherwise. */
type Weighed = Admitted & { ask?: string; marks?: Pick<Question, 'approver' | 'repeat'> };

const MAY_REPEAT = 'The reply that this one replaces had already acted, so this call may repeat something.';

type OnRepair = (repairs: string[]) => void;

interface Admission {
  onRepair?: OnRepair;
  /** Gives an outcome if there is no point in asking a person. */
  beforeAsking?(admitted: Admitted): Promise<Instead | undefined>;
}

export function approvalKey(key: string): string {
  return `${key}${SUBKEY}approval`;
}

/** Decides whether a call may run, and with which arguments: schema and repair, hooks, guardrails, policy, a fork's rules, then approval. */
export async function admit(
  turn: Turn,
  policy: ToolPolicy,
  call: Call,
  tool: Tool,
  { onRepair, beforeAsking }: Admission = {},
): Promise<Admitted | Instead> {
  // A request is bound to exact arguments, so once it is open they are the ones that count.
  const opened = turn.entry(approvalKey(call.key))?.intent;
  if (opened && RequestOpened.is(opened)) {
    // The repairs that were made before the wait have yet to be logged, so they are worked out again.
    if (onRepair && !sameJson(opened.data.args, call.args))
      await turn.work(() => parseAsMeant(tool, call.args, onRepair));
    const { args, message, approver, repeat } = opened.data;
    return approve(turn, policy, call, tool, { args, message, approver, repeat });
  }
  const read = async (): Promise<Admitted | Instead> =>
    runHooks(turn, call, tool, await parseAsMeant(tool, call.args, onRepair));
  const checked = isGuarded(call)
    ? await guardAndWeigh(turn, policy, call, tool, await turn.work(read))
    : await turn.work(async () => await weigh(turn, policy, call, tool, await read()));
  if ('instead' in checked || checked.ask === undefined) return checked;
  const message = `"${tool.name}" needs approval. ${checked.ask}`.trim();
  return (
    (await beforeAsking?.(checked)) ??
    approve(turn, policy, call, tool, { args: checked.args, message, ...checked.marks })
  );
}

async function approve(
  turn: Turn,
  policy: ToolPolicy,
  call: Call,
  tool: Tool,
  asked: Pick<Question, 'args' | 'message' | 'approver' | 'repeat'>,
): Promise<Admitted | Instead> {
  // The tool's author asked for no approval, so the tool's rules for one do not apply.
  const { approvals, recheck } = asked.repeat === 'only' ? { approvals: 1, recheck: undefined } : tool;
  const schema = tool.editSchema ?? tool.schema.json;
  const factsOf = async (args: Json): Promise<Facts | { stop: Instead }> => {
    const checked = await turn.work(() => parse(tool, args));
    const facts =
      'instead' in checked ? checked : await new Invocation(turn, call, policy.database).recheck(tool, checked.parsed);
    return 'instead' in facts ? { stop: facts } : facts;
  };
  const approval = new Approval<Instead>(turn, {
    key: approvalKey(call.key),
    question: { ...asked, tool: tool.name, schema, expiry: expiryOf(tool.approvalExpiry) },
    approvals,
    factsOf: recheck && factsOf,
    async checkEdit(edit, shown, round) {
      const parsed = await turn.work(() => check(tool, edit));
      const problem = strayKeyProblem(schema, edit, shown) ?? ('problem' in parsed ? parsed.problem : undefined);
      if ('problem' in parsed || problem !== undefined) return { problem: String(problem) };
      const hooked = await turn.work(() => runHooks(turn, call, tool, { args: edit, parsed: parsed.value }));
      // Whoever made the edit has approved it, so a guardrail that would ask is satisfied.
      const guarded = 'instead' in hooked ? hooked : await guard(turn, call, tool, { ...hooked, edited: true }, round);
      return 'instead' in guarded ? { stop: guarded } : guarded;
    },
  });

  const decide = async (): Promise<Admitted | Instead> => {
    const answer = await approval.decide();
    if ('stop' in answer) return answer.stop;
    if (answer.decision !== 'approve') return denial(answer);
    const { args, facts } = approval;
    const checked = await turn.work(() => parse(tool, args));
    if ('instead' in checked) return checked;
    const edited = !sameJson(args, turn.entry(approvalKey(call.key))?.intent?.data.args) || undefined;
    const again: Admitted['recheck'] = async (onChange) => {
      const now = await factsOf(args);
      if ('stop' in now) return now.stop;
      if (now.digest === facts?.digest) return undefined;
      onChange();
      approval.factsChanged(now);
      return decide();
    };
    return { ...checked, edited, recheck: facts && recheck && again };
  };
  return decide();
}

function isGuarded({ guardrails, policies }: Call): boolean {
  return Boolean(guardrails?.length || policies?.length);
}

/** Guardrails run outside `turn.work`, since a judge may have to wait for a backoff or a budget. */
async function guardAndWeigh(
  turn: Turn,
  policy: ToolPolicy,
  call: Call,
  tool: Tool,
  checked: Admitted | Instead,
): Promise<Weighed | Instead> {
  const guarded = 'instead' in checked ? checked : await guard(turn, call, tool, checked);
  return turn.work(() => weigh(turn, policy, call, tool, guarded));
}

/** `round` counts the requests so far, since two of them may be given the same edit. */
async function guard(turn: Turn, call: Call, tool: Tool, given: Admitted, round = 1): Promise<Weighed | Instead> {
  const { key, policies = [] } = call;
  const guardrails = reaching(call.guardrails ?? [], 'arguments', tool.name);
  const { args, edited } = given;
  const place = round === 1 ? key : `${key}${SUBKEY}${round}`;
  const screened = await screen(turn, {
    key: place,
    guardrails,
    stage: 'arguments',
    tool: tool.name,
    value: args,
    edited,
  });
  if ('blocked' in screened) return refuse('guardrail', `The call did not run. ${screened.blocked}`);
  const checked =
    screened.value === args
      ? given
      : await turn.work(() => parse(tool, screened.value, 'The arguments that a guardrail set'));
  if ('instead' in checked) return checked;
  const permitted = permission(turn, policies, key, tool, checked.parsed);
  if (permitted && 'denied' in permitted) return forbid(permitted.denied);
  return { ...checked, ask: [screened.ask, permitted?.ask].filter(Boolean).join(' ') || undefined };
}

async function check(tool: Tool, args: Json): Promise<Checked<unknown>> {
  try {
    return await tool.schema.check(args);
  } catch (error) {
    return { problem: messageOf(error) };
  }
}

export async function parse(tool: Tool, args: Json, subject = 'The arguments'): Promise<Admitted | Instead> {
  const checked = await check(tool, args);
  if ('value' in checked) return { args, parsed: checked.value };
  return refuse('bad_arguments', `${subject} for "${tool.name}" are invalid, so it did not run. ${checked.problem}`);
}

/** For a model's own arguments, which may be repaired. */
async function parseAsMeant(tool: Tool, args: Json, onRepair: OnRepair | undefined): Promise<Admitted | Instead> {
  const { outcome, repairs, hint } = await checkAsMeant(
    args,
    tool.schema.json,
    (value) => parse(tool, value),
    (parsed) => !('instead' in parsed),
  );
  if (repairs.length > 0) onRepair?.(repairs);
  if (!hint || !('instead' in outcome) || !('error' in outcome.instead)) return outcome;
  const { code, message } = outcome.instead.error;
  return refuse(code, `${message}. ${hint}.`);
}

async function runHooks(turn: Turn, call: Call, tool: Tool, given: Admitted | Instead): Promise<Admitted | Instead> {
  let checked = given;
  for (const hooks of call.hooks ?? []) {
    if ('instead' in checked || !hooks.beforeTool) continue;
    try {
      const verdict = await hooks.beforeTool({ ...servedBy(turn), tool: tool.name, args: toJson(checked.args) });
      if (typeof verdict !== 'object' || verdict === null) continue;
      if ('deny' in verdict) return refuse('denied', `The call was refused, and did not run. Reason: ${verdict.deny}`);
      if ('result' in verdict) return { instead: { result: verdict.result, settledBy: 'hook' } };
      if ('args' in verdict) checked = await parse(tool, toJson(verdict.args) ?? null, 'The arguments that a hook set');
    } catch (error) {
      return refuse('hook_failed', `The call did not run, because a hook failed: ${messageOf(error)}`);
    }
  }
  return checked;
}

async function weigh(
  turn: Turn,
  policy: ToolPolicy,
  call: Call,
  tool: Tool,
  checked: Weighed | Instead,
): Promise<Weighed | Instead> {
  if ('instead' in checked) return checked;
  const effects = tool.effect === 'read' ? 'live' : forkEffectsOf(turn.session).effects;
  // A workflow's step has no arguments, so it is the same call only for the same input.
  const identity = call.kind === 'step' ? { input: turn.input } : checked.args;
  const standIn = isSimulated(turn.session) && (await simulate(turn, policy, call, tool, identity));
  if (standIn) return { instead: standIn };
  const redone = tool.effect !== 'read' && isRedone(turn);
  const recorded =
    (effects === 'recorded' || redone) && tool.lane === undefined
      ? await turn.parts.persist(() => policy.recorded(turn.session, tool.name, identity))
      : undefined;
  if (recorded) return { instead: { result: recorded.result, settledBy: 'recording' } };
  const usual = await withApproval(turn, call, tool, checked, effects !== 'live');
  if (!redone) return usual;
  if (usual.ask === undefined) return { ...usual, ask: MAY_REPEAT, marks: { approver: 'user', repeat: 'only' } };
  return { ...usual, ask: `${usual.ask} ${MAY_REPEAT}`.trim(), marks: { ...usual.marks, repeat: 'also' } };
}

async function withApproval(turn: Turn, call: Call, tool: Tool, checked: Weighed, forkAsks: boolean): Promise<Weighed> {
  if (checked.ask !== undefined) return checked;
  if (forkAsks) return { ...checked, ask: '' };
  // Only the tool's own approval can be the user's to give. What a policy, a guardrail or a fork asks is for operators.
  const asking: Weighed = { ...checked, ask: '', marks: tool.approver === 'user' ? { approver: 'user' } : {} };
  try {
    return (await tool.needsApproval(checked.parsed, { ...servedBy(turn), turn, key: call.key })) ? asking : checked;
  } catch {
    return asking; // A rule that cannot decide leaves it to a person.
  }
}
