import { AsyncLocalStorage } from 'node:async_hooks';
import { type Definition, isDefinition, type Services } from '../definition/definition.js';
import { type ForUsers, shownOf } from '../definition/for-users.js';
import type { Ending } from '../kernel/events.js';
import type { Fold, Harness } from '../kernel/harness.js';
import { type Json, type Stored, toJson } from '../kernel/json.js';
import { checkAliases, checkKeys, checkName, checkPositive, misconfigured } from '../kernel/options.js';
import { parseSpec } from '../model/spec.js';
import { checkPolicy, type Policy } from '../tool/policy.js';
import { compileSchema, type SchemaLike } from '../tool/schema.js';
import { checkRetry } from '../workflow/step.js';
import { type Folded, withHistory } from './history.js';
import type { ModelRules } from './model-call.js';
import { checkRules, type ToolRule } from './tool-call.js';
import { HarnessTurn } from './turn.js';

/** The options that an adapter takes from its user and passes on. */
export interface AdapterOptions extends ModelRules {
  name: string;
  /** Its earlier names, so that the sessions started under them go on. */
  aliases?: readonly string[];
  /** What a model is told when this is one of its tools. */
  description?: string;
  /** Callers with the role `user` may start it. An object also says what they are shown. */
  forUsers?: ForUsers;
  /** Checks an input before it is stored. */
  input?: SchemaLike;
  /** Effects, approvals, keys, budgets and timeouts, by tool name. `*` stands for every other tool. */
  tools?: Readonly<Record<string, ToolRule>>;
  /** What it may do with its tools, as for an agent. */
  policy?: Policy;
  /** Values to keep out of the log. */
  secrets?: readonly string[];
}

export const ADAPTER_OPTIONS: readonly string[] = [
  'name',
  'aliases',
  'description',
  'forUsers',
  'input',
  'tools',
  'policy',
  'secrets',
  'prices',
  'maxOutputTokens',
  'retry',
];

/** How errors name what `options` define. Options without a name are refused here, as no other message could name them. */
export function subjectOf(kind: string, options: { name: string }): string {
  if (options?.name === undefined)
    throw misconfigured(kind, `it needs a name in its options, as in { name: 'support' }.`);
  return `${kind} "${options.name}"`;
}

export function checkRepeatable(subject: string, repeatable: unknown): void {
  if (repeatable !== true && !Array.isArray(repeatable))
    throw misconfigured(subject, '"repeatable" must be a list of node names, or true.');
}

export interface HarnessOptions<State, Output> extends AdapterOptions {
  /** What listings call it, such as `langgraph`. Default `harness`. */
  kind?: string;
  /** The names of all its tools, if they are known. A rule for any other is then refused. */
  toolNames?: readonly string[];
  /** What it runs as children. */
  uses?: readonly Definition[];
  /** Its own view of the log, which `turn.state` holds. */
  fold?: Fold<State>;
  /**
   * Set it if each run of a turn asks again for all that the turn has done, as a workflow does. Code that leaves out a
   * recorded effect then holds the session. Leave it unset for a framework that resumes from a checkpoint.
   */
  strictReplay?: boolean;
  /** @internal It may be replayed by `check`. By default, unless it adapts a framework, whose own code could act. */
  rehearses?: boolean;
  /** @internal What it runs can ask for approvals by itself, so a rule's `approver` needs no `approval`. */
  asksItself?: boolean;
  /** @internal False if it never calls `receive`. */
  takesSignals?: boolean;
  /** @internal What is wrong with an input that fits `input`, if anything. It is then refused before it is stored. */
  inputProblem?(input: Json): string | undefined;
  /** Runs one turn and gives its output. It is called again after each crash or wait. If it throws, the turn fails. */
  run(turn: HarnessTurn<State>): Output | PromiseLike<Output>;
  /** Rejects if it could not run now, so that a command can say so before it starts. */
  ready?(): Promise<void>;
  /** Called when the runtime closes. */
  close?(): Promise<void>;
}

// One session's commit can start another's turn, which must not inherit what a framework keeps in its async context.
const withoutContext = AsyncLocalStorage.snapshot();

const NO_FOLD: Fold<undefined> = { version: 0, initial: () => undefined, apply() {} };

/** Defines a harness: any code that takes turns, given the log, the verbs and the two gates. */
export function harness<Output, State = undefined>(options: HarnessOptions<State, Output>): Definition<Stored<Output>>;
export function harness(options: HarnessOptions<unknown, unknown>): Definition {
  const subject = subjectOf('Harness', options);
  checkKeys(subject, options, [
    ...ADAPTER_OPTIONS,
    'kind',
    'toolNames',
    'uses',
    'fold',
    'strictReplay',
    'rehearses',
    'asksItself',
    'takesSignals',
    'inputProblem',
    'run',
    'ready',
    'close',
  ]);
  const { name, aliases, kind = 'harness', description, uses, secrets, toolNames, ready, close } = options;
  const { strictReplay = false, rehearses = strictReplay || options.kind === undefined, takesSignals } = options;
  checkName('harness', name);
  checkAliases(subject, aliases);
  if (typeof options.run !== 'function') throw misconfigured(subject, '"run" must be a function.');
  checkRules(subject, options.tools ?? {}, options);
  if (options.policy) checkPolicy(subject, options.policy);
  const { fold = NO_FOLD } = options;
  checkRetry(subject, options.retry);
  checkPositive(subject, { maxOutputTokens: options.maxOutputTokens });
  if (fold?.version === undefined || typeof fold.initial !== 'function' || typeof fold.apply !== 'function')
    throw misconfigured(subject, '"fold" must have a "version", and the functions "initial" and "apply".');
  if (uses !== undefined && !(Array.isArray(uses) && uses.every(isDefinition)))
    throw misconfigured(subject, '"uses" must be a list of agents and workflows.');
  for (const [model, price] of Object.entries(options.prices ?? {})) parseSpec({ id: `compat/${model}`, price });
  const input = options.input && compileSchema(subject, options.input);

  const lent = (services: Services): Harness<Folded<unknown>> => ({
    name,
    takesSignal: takesSignals === false ? () => false : undefined,
    fold: withHistory<unknown>(fold),
    run: (turn) =>
      new Promise<Ending>((end, fail) => {
        turn.parts.replay.strict = strictReplay;
        const lentTurn = new HarnessTurn(turn, { ...options, services, end });
        const complete = async (): Promise<void> => {
          const output = await options.run(lentTurn);
          end({ status: 'completed', stopReason: 'final_answer', output: toJson(output) });
        };
        withoutContext(complete).catch((error: unknown) => fail(lentTurn.explain(error)));
      }),
  });

  return {
    kind,
    name,
    aliases,
    rehearses,
    toolNames,
    description,
    forUsers: shownOf(subject, options.forUsers),
    input,
    members: uses,
    secrets,
    ready,
    close,
    harness: lent,
    async checkInput(value) {
      const checked = await input?.check(value);
      return checked && 'problem' in checked ? checked.problem : options.inputProblem?.(toJson(value) ?? null);
    },
  };
}
