import type { Answer, Fields } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';
import { checkChoice, checkKeys, checkName, checkPositive, misconfigured } from '../kernel/options.js';
import type { Effect, Outcome, Reconciled, StepCall } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import type { Database } from '../store/database.js';
import { whyUncallable } from './arguments-schema.js';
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
  database: Database;
}

/** How long a person has to answer, and the answer that stands if no one does. */
export type Expiry = { seconds: number } & Pick<Answer, 'decision' | 'value' | 'reason'>;

export interface ToolOptions<Args = Record<string, unknown>, Result = unknown> {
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
  /** Decides an approval that no one answers in time. */
  approvalExpiry?: Expiry;
  /** The result ends the turn as its output. */
  returnDirect?: boolean;
  timeoutSeconds?: number;
  execute(args: Args, call: ToolCall): Result | PromiseLike<Result>;
  /** Finds out whether an unsafe call that was cut off took effect. */
  reconcile?(args: Args, call: ToolCall): Reconciled | PromiseLike<Reconciled>;
}

export interface Tool<Args = unknown, Result = unknown> {
  readonly kind: 'tool';
  readonly name: string;
  readonly description: string;
  readonly schema: Schema<Args>;
  readonly effect: Effect;
  readonly untrusted: boolean;
  readonly outward: boolean;
  readonly returnDirect: boolean;
  readonly timeoutSeconds?: number;
  readonly approvalExpiry?: Expiry;
  needsApproval(args: Args): boolean | PromiseLike<boolean>;
  execute(args: Args, call: ToolCall): Result | PromiseLike<Result>;
  reconcile?(args: Args, call: ToolCall): Reconciled | PromiseLike<Reconciled>;
  /** @internal A turn's calls in one lane run one after another, and a fork never reuses their results. */
  readonly lane?: string;
  /** @internal The names that it had while the agent which it stands for had other names. */
  readonly aliases?: readonly string[];
  /** @internal Called when the runtime closes. */
  close?(): Promise<void>;
  /** @internal Replaces `execute` in a tool that waits, which a step cannot do. It may use any key that starts with `key`, and must hand `inherited` to a child. */
  wait?(args: Args, turn: Turn, key: string, inherited: Fields): Promise<Outcome>;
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

export interface ToolkitContext {
  tenant: string;
  /** @internal The tools that a person has approved a call of. If they cannot run now, say so by throwing. */
  approved?: readonly string[];
  /** @internal */
  database: Database;
}

const OPTIONS = [
  'name',
  'description',
  'input',
  'inputJsonSchema',
  'effect',
  'untrusted',
  'outward',
  'approval',
  'approvalExpiry',
  'returnDirect',
  'timeoutSeconds',
  'execute',
  'reconcile',
];
export const EFFECTS: readonly Effect[] = ['read', 'idempotent', 'unsafe'];

/** Defines a tool. Its arguments are typed from `input`, and checked against it before every call. */
export function tool<Args = Record<string, unknown>, Result = unknown>(
  options: ToolOptions<Args, Result>,
): Tool<Args, Result> {
  const subject = `Tool "${options?.name}"`;
  checkKeys(subject, options, OPTIONS);
  const {
    name,
    description = '',
    input,
    effect = 'unsafe',
    approval = false,
    approvalExpiry,
    timeoutSeconds,
    execute,
    reconcile,
  } = options;
  checkName('tool', name);
  checkChoice(subject, 'effect', effect, EFFECTS);
  checkChoice(subject, 'approvalExpiry.decision', approvalExpiry && (approvalExpiry.decision ?? null), [
    'approve',
    'deny',
  ]);
  checkPositive(subject, {
    timeoutSeconds,
    'approvalExpiry.seconds': approvalExpiry && (approvalExpiry.seconds ?? null),
  });
  if (typeof execute !== 'function') throw misconfigured(subject, '"execute" must be a function.');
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
    approvalExpiry,
    needsApproval: typeof approval === 'function' ? approval : () => Boolean(approval),
    execute,
    reconcile,
  };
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
