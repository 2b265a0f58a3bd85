import type { Answer, Fields, Spends } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { type Json, toJson } from '../kernel/json.js';
import { checkChoice, checkKeys, checkName, checkPositive, misconfigured } from '../kernel/options.js';
import type { Served, ServedIfKnown } from '../kernel/served.js';
import type { Effect, Outcome, Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Database } from '../store/database.js';
import { whyUncallable } from './arguments-schema.js';
import type { Resumed, WaitOut } from './pause.js';
import { compileSchema, isStandard, type JsonSchema, type Schema, type SchemaLike } from './schema.js';

/** Small values that a session's tools keep between calls. They commit with the call's result, and follow forks. */
export interface Memo {
  get(name: string): unknown;
  set(name: string, value: Json): void;
}

export interface ToolCall extends StepCall {
  sessionId: string;
  tenant: string;
  memo: Memo;
  /** @internal */
  turn: Turn;
  /** @internal */
  key: string;
  /** @internal */
  database: Database;
  /** @internal Set in the attempts that follow a `Pause`. */
  resumed?: Resumed;
}

/** What a tool's `approval` function is told, besides the arguments. */
export interface ApprovalCall extends Served {
  sessionId: string;
  tenant: string;
  /** @internal */
  turn: Turn;
  /** @internal */
  key: string;
}

export type Approver = 'user' | 'operator';

/** How long a person has to answer, and the answer that stands if no one does. */
export type Expiry = { seconds: number } & Pick<Answer, 'decision' | 'value' | 'reason'>;

/** What keeps a tool's calls from doing too much. Each function may be called more than once for a call, so it must change nothing. */
export interface EffectRules<Args> {
  /** A business key, such as `refund:A-17`. Of all the tenant's calls with one key, only one takes effect. */
  once?(args: Args, call: ApprovalCall): string | PromiseLike<string>;
  /** The whole units that a call draws from each named budget. At a budget's cap, it waits. */
  spends?(args: Args, call: ApprovalCall): Spends | PromiseLike<Spends>;
  /** The facts that an approval rests on. If they are different when the call is about to run, a person is asked again. */
  recheck?(args: Args, call: ApprovalCall): unknown;
}

export interface ToolOptions<Args = Record<string, unknown>, Result = unknown> extends EffectRules<Args> {
  name: string;
  description?: string;
  /** Without one, the tool takes no arguments. */
  input?: SchemaLike<Args>;
  /** What the model is shown, if `input` is of a library that cannot give a JSON Schema. */
  inputJsonSchema?: JsonSchema;
  /** What may be done after a crash in mid-call. Default `unsafe`: it never runs again by itself. */
  effect?: Effect;
  /** Its results hold text that outsiders wrote, such as web pages or mail. Reading one taints the session. */
  untrusted?: boolean;
  /** A call can carry data out, so a tainted session may need approval for it. Default: unless `effect` is `read`. */
  outward?: boolean;
  /** Whether a person must approve the call first. */
  approval?: boolean | ((args: Args) => boolean | PromiseLike<boolean>);
  /** With `user`, the session's user may give that approval, without edits. By default only operators may. */
  approver?: Approver;
  /** How many different people must give that approval. Default 1. */
  approvals?: number;
  /** Decides an approval that no one answers in time. */
  approvalExpiry?: Expiry;
  /** The result ends the turn as its output. */
  returnDirect?: boolean;
  timeoutSeconds?: number;
  execute(args: Args, call: ToolCall): Result | PromiseLike<Result>;
  /** Finds out whether an unsafe call that was cut off took effect. */
  reconcile?(args: Args, call: ToolCall): Reconciled | PromiseLike<Reconciled>;
}

/** `ToolOptions`, for functions that are written in place and so are sure to be told whom they serve. */
export interface ServingToolOptions<Args, Result>
  extends Omit<ToolOptions<Args, Result>, 'approval' | 'execute' | 'reconcile'> {
  /** Whether a person must approve the call first. */
  approval?: boolean | ((args: Args, call: ApprovalCall) => boolean | PromiseLike<boolean>);
  execute(args: Args, call: ToolCall & Served): Result | PromiseLike<Result>;
  reconcile?(args: Args, call: ToolCall & Served): Reconciled | PromiseLike<Reconciled>;
}

interface ClientToolOptions<Args> extends Omit<ServingToolOptions<Args, unknown>, (typeof OF_A_STEP)[number]> {
  /** The page runs it, and answers. Until then the session waits. */
  client: true;
}

export interface Tool<Args = unknown, Result = unknown> extends EffectRules<Args> {
  readonly kind: 'tool';
  readonly name: string;
  readonly description: string;
  readonly schema: Schema<Args>;
  readonly effect: Effect;
  readonly untrusted: boolean;
  readonly outward: boolean;
  readonly returnDirect: boolean;
  readonly timeoutSeconds?: number;
  readonly approver?: Approver;
  readonly approvals?: number;
  readonly approvalExpiry?: Expiry;
  needsApproval(args: Args, call?: ApprovalCall): boolean | PromiseLike<boolean>;
  execute(args: Args, call: ToolCall): Result | PromiseLike<Result>;
  reconcile?(args: Args, call: ToolCall): Reconciled | PromiseLike<Reconciled>;
  /** @internal What a person's edit must fit, for a tool whose framework checks the model's arguments itself. */
  readonly editSchema?: JsonSchema;
  /** @internal A turn's calls in one lane run one after another, and a fork never reuses their results. */
  readonly lane?: string;
  /** @internal The names that it had while the agent which it stands for had other names. */
  readonly aliases?: readonly string[];
  /** @internal Called when the runtime closes. */
  close?(): Promise<void>;
  /** @internal Replaces `execute` in a tool that waits, which a step cannot do. It may use any key that starts with `key`, and must hand `inherited` to a child. */
  wait?(args: Args, turn: Turn, key: string, inherited: Fields): Promise<Outcome>;
  /** @internal Lets `execute` throw a `Pause`. */
  readonly waitOut?: WaitOut;
}

/** Tools that are only known once something has been connected to or loaded. */
export interface Toolkit {
  readonly kind: 'toolkit';
  /** Values to keep out of results and the log, such as its credentials. */
  readonly secrets?: readonly string[];
  /** Called each time a turn starts or resumes, so it should keep what it has loaded. */
  tools(context: ToolkitContext): readonly Tool[] | Promise<readonly Tool[]>;
  /** @internal Rejects if it can never work here, as without its package. It starts and calls nothing. */
  checkInstalled?(): Promise<unknown>;
  /** Called when the runtime closes. */
  close?(): void | Promise<void>;
}

export interface ToolkitContext extends ServedIfKnown {
  tenant: string;
  /** @internal The tools that a person has approved a call of. If they cannot run now, say so by throwing. */
  approved?: readonly string[];
  /** @internal Absent when the tools are only looked at, as by `check`, and by `doctor`, which gives no `context` either. */
  turn?: Turn;
  /** @internal There is no such session or user, so tools that need a user's credentials may be left out. */
  standIn?: boolean;
  /** @internal */
  database: Database;
}

/** The options about approval, which fit a call that is no step too. */
export const APPROVAL_RULES = ['approval', 'approver', 'approvals', 'approvalExpiry', 'recheck'] as const;
/** The options that the gate acts on, which can be given for another framework's tool too. */
export const GATE_RULES = [
  'effect',
  ...APPROVAL_RULES,
  'once',
  'spends',
  'reconcile',
  'timeoutSeconds',
  'untrusted',
  'outward',
] as const;
const OPTIONS = ['name', 'description', 'input', 'inputJsonSchema', ...GATE_RULES, 'client', 'returnDirect', 'execute'];
const OF_A_STEP = ['execute', 'reconcile', 'effect', 'timeoutSeconds', 'once', 'spends'] as const;
const MOST_APPROVALS = 10;
export const APPROVERS: readonly Approver[] = ['user', 'operator'];
export const EFFECTS: readonly Effect[] = ['read', 'idempotent', 'unsafe'];

/** Defines a tool. Its arguments are typed from `input`, and checked against it before every call. */
export function tool<Args = Record<string, unknown>, Result = unknown, StandIn = unknown>(
  options: (ServingToolOptions<Args, Result> | ClientToolOptions<Args>) & NoInfer<StandIn>,
): Tool<Args, Result>;
// As released, and last, so that `Parameters<typeof tool>` stays as it was. `StandIn` is as in `agent`.
export function tool<Args = Record<string, unknown>, Result = unknown, _StandIn = unknown>(
  options: ToolOptions<Args, Result>,
): Tool<Args, Result>;
export function tool(options: ServingToolOptions<unknown, unknown> | ClientToolOptions<unknown>): Tool {
  const subject = `Tool "${options?.name}"`;
  checkKeys(subject, options, OPTIONS);
  if ('client' in options && options.client) return clientTool(subject, options);
  return plainTool(subject, options as ToolOptions<unknown>);
}

/** Its call is a question. A reply with a `reason` and no value says that the page's own run of it failed. */
function clientTool(subject: string, options: ClientToolOptions<unknown>): Tool {
  const { client: _client, ...rest } = options as ToolOptions<unknown> & typeof options;
  const stray = OF_A_STEP.find((name) => Object(options)[name] !== undefined);
  if (stray) throw misconfigured(subject, `the page runs it, so it takes no "${stray}".`);
  return waitingTool(rest, async (_args, turn, key) => {
    // The page gets the arguments as they are logged, since what a schema has parsed need not be JSON.
    const args = toJson(turn.entry(key.slice(0, key.lastIndexOf(SUBKEY)))?.intent?.data.args) ?? {};
    const message = `"${options.name}" waits for the page to run it.`;
    const { value, reason } = await turn.ask(key, {
      kind: 'question',
      tool: options.name,
      args,
      message,
      client: true,
    });
    return value === null && reason ? { error: { code: 'tool_failed', message: reason } } : { result: toJson(value) };
  });
}

function plainTool<Args>(subject: string, options: ToolOptions<Args>): Tool<Args> {
  const {
    name,
    description = '',
    input,
    effect: declared = 'unsafe',
    approval = false,
    approver,
    approvals,
    approvalExpiry,
    timeoutSeconds,
    execute,
    reconcile,
    once,
    spends,
    recheck,
  } = options;
  checkName('tool', name);
  checkChoice(subject, 'effect', declared, EFFECTS);
  const effect = effectWithKey(declared, once);
  checkChoice(subject, 'approver', approver, APPROVERS);
  // Otherwise the call would run with no one asked.
  if (approver && options.approval === undefined) throw misconfigured(subject, '"approver" needs "approval" too.');
  if (approvals !== undefined && options.approval === undefined)
    throw misconfigured(subject, '"approvals" needs "approval" too.');
  checkApprovals(subject, approvals, approvalExpiry);
  for (const [rule, given] of Object.entries({ once, spends, recheck }))
    if (given !== undefined && typeof given !== 'function')
      throw misconfigured(subject, `"${rule}" must be a function of the call's arguments.`);
  checkChoice(subject, 'approvalExpiry.decision', approvalExpiry && (approvalExpiry.decision ?? null), [
    'approve',
    'deny',
  ]);
  checkPositive(subject, {
    timeoutSeconds,
    'approvalExpiry.seconds': approvalExpiry && (approvalExpiry.seconds ?? null),
  });
  if (typeof execute !== 'function')
    throw misconfigured(subject, '"execute" must be a function. If the page runs it, set "client: true".');
  const schema = compileSchema<Args>(subject, input ?? { type: 'object', properties: {} }, options.inputJsonSchema);
  const flaw = whyUncallable(schema.json, !options.inputJsonSchema && !isStandard(input));
  if (flaw) throw misconfigured(subject, flaw);
  return {
    kind: 'tool',
    name,
    description,
    schema,
    effect,
    untrusted: options.untrusted ?? false,
    outward: options.outward ?? effect !== 'read',
    returnDirect: options.returnDirect ?? false,
    timeoutSeconds,
    approver,
    approvals,
    approvalExpiry,
    needsApproval: ruleOf(approval),
    execute,
    reconcile,
    once,
    spends,
    recheck,
  };
}

/** Only what changes the world needs a key. As a `read`, it would run again after a doubt, and then lose its key. */
export function effectWithKey(declared: Effect, once: unknown): Effect {
  return declared === 'read' && once !== undefined ? 'unsafe' : declared;
}

export function checkApprovals(subject: string, approvals: unknown, expiry?: { decision?: string }): void {
  if (approvals === undefined || approvals === 1) return;
  if (!Number.isInteger(approvals) || Number(approvals) < 1 || Number(approvals) > MOST_APPROVALS)
    throw misconfigured(
      subject,
      `"approvals" is how many people must approve: a whole number from 1 to ${MOST_APPROVALS}.`,
    );
  if (expiry?.decision === 'approve')
    throw misconfigured(subject, `it needs ${approvals} people to approve, so an expiry cannot approve it.`);
}

function ruleOf<Args>(approval: NonNullable<ToolOptions<Args>['approval']>): Tool<Args>['needsApproval'] {
  if (typeof approval !== 'function') return () => Boolean(approval);
  // A rule written for 0.1.0, such as `(args, limit = 100) => …`, must keep its default, or it would stop asking.
  return approval.length === 1 ? (args) => approval(args) : approval;
}

/** @internal A tool that waits for a person or a child. It has no effect of its own, so it is always safe to resume. */
export function waitingTool<Args>(
  options: Omit<ToolOptions<Args>, 'execute' | 'effect'>,
  wait: NonNullable<Tool<Args>['wait']>,
): Tool<Args> {
  const execute = (): never => {
    throw misconfigured(`Tool "${options.name}"`, 'it waits, so it can only be called by an agent.');
  };
  return { ...tool({ ...options, effect: 'read', execute }), wait };
}

export function expiryOf(expiry: Expiry | undefined): { ms: number; answer: Answer } | undefined {
  if (!expiry) return undefined;
  const { seconds, ...answer } = expiry;
  return { ms: Math.ceil(seconds * 1000), answer };
}

export function checkExpiry(
  subject: string,
  expiry: { seconds: number } | undefined,
  answer: 'value' | 'decision',
): void {
  if (expiry === undefined) return;
  checkKeys(`${subject}, in "expiry"`, expiry, ['seconds', answer, 'reason']);
  checkPositive(subject, { 'expiry.seconds': expiry.seconds ?? null });
}
