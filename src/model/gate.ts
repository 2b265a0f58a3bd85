import { Abort } from '../kernel/abort.js';
import { backoffMs } from '../kernel/clock.js';
import { messageOf, type StoredError, storeError } from '../kernel/errors.js';
import type { Event, Fields, NewEvent, Usage } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';

import type { Turn } from '../kernel/turn.js';
import { type BudgetPolicy, reserve, unboundedBy, unpriced } from './budget.js';
import { inputBound } from './budget-bound.js';
import { Deltas } from './deltas.js';
import { type CallLabels, ModelCompleted, type ModelCompletion, ModelFailed, ModelStarted } from './events.js';
import type { ModelHooks } from './hooks.js';
import type { Model, ModelFailure, ModelRequest, Reply } from './types.js';

export interface RetryOptions {
  /** How often each model is tried when it fails in a passing way. Default 5. */
  attempts?: number;
  /** The first wait, which doubles each time. Default 0.5. A provider's `Retry-After` overrides it. */
  firstSeconds?: number;
  /** Default 60. */
  longestSeconds?: number;
}

/** One call, as a harness hands it to the gate. */
export interface ModelCall {
  key: string;
  /** The model, then its fallbacks. */
  models: readonly Model[];
  request: ModelRequest;
  /** The request's size, if the harness keeps count. It is used only when a provider reports no usage. */
  inputChars?: number;
  labels?: CallLabels;
  /** Added to the intent. */
  intent?: Fields;
  retry?: RetryOptions;
  hooks?: readonly ModelHooks[];
  /** Keeps the text out of the log until the reply is whole. */
  silent?: boolean;
  /** If the caller can shorten the request, "context too long" goes back to it rather than on to a fallback. */
  canShorten?(): boolean;
  /** The turn has a limit in dollars, so a model without a price is refused. */
  needsPrice?: boolean;
  /** The running time that the turn may reach, at which the call is cut. */
  maxRunningMs?: number;
}

/** What the gate needs to know from the runtime. */
export interface ModelPolicy extends BudgetPolicy {
  /** Run before a call's own. */
  hooks: readonly ModelHooks[];
  /** How much of the end of some streamed text could be the start of a secret. */
  holdBack(text: string): number;
}

export type ModelOutcome = { reply: ModelCompletion } | { error: StoredError };

// Under a budget every call needs a limit on its output.
const DEFAULT_OUTPUT_TOKENS = 4096;
const CHARS_PER_TOKEN = 4;

/** Every model call passes through here, whichever harness makes it: budget, retries, fallbacks, cost and hooks. */
export async function callModel(turn: Turn, policy: ModelPolicy, call: ModelCall): Promise<ModelOutcome> {
  let outcome = await turn.parts.take(call.key);
  turn.parts.noteCut(call.key);
  while (!outcome) outcome = await new Attempt(turn, policy, call).run();
  if (ModelCompleted.is(outcome)) return { reply: outcome.data };
  return {
    error: ModelFailed.is(outcome) ? outcome.data.error : { code: 'error', message: 'The model call has no reply.' },
  };
}

/** The next attempt at a call. It finds its place in the chain of retries and fallbacks from the log. */
class Attempt {
  readonly #turn: Turn;
  readonly #policy: ModelPolicy;
  readonly #call: ModelCall;
  readonly #hooks: readonly ModelHooks[];
  readonly #model: Model;
  readonly #base: CallLabels & { key: string; attempt: number; model: string };
  readonly #hasFallback: boolean;
  /** Earlier failures of this model. A crash is not one. */
  readonly #retries: number;
  readonly #backoff: { key: string; ms: number } | undefined;
  /** What is held in budgets, if any apply. */
  #held: Usage | undefined;

  constructor(turn: Turn, policy: ModelPolicy, call: ModelCall) {
    const entry = turn.entry(call.key);
    const failures = (entry?.failures ?? []).flatMap((event) => (ModelFailed.is(event) ? event.data : []));
    const index = Math.min(failures.filter(({ next }) => next === 'fallback').length, call.models.length - 1);
    const model = call.models[index];
    if (!model) throw new Error('A model call needs a model.');
    const ms = failures.at(-1)?.retryInMs;
    this.#turn = turn;
    this.#policy = policy;
    this.#call = call;
    this.#hooks = [...policy.hooks, ...(call.hooks ?? [])];
    this.#model = model;
    this.#base = { key: call.key, attempt: (entry?.attempts ?? 0) + 1, model: model.id, ...call.labels };
    this.#hasFallback = index + 1 < call.models.length;
    this.#retries = failures
      .slice(failures.findLastIndex(({ next }) => next === 'fallback') + 1)
      .filter(({ next }) => next).length;
    this.#backoff = ms === undefined ? undefined : { key: `${call.key}${SUBKEY}backoff${failures.length}`, ms };
  }

  /** Resolves to the call's outcome, or to undefined if another attempt is to follow. */
  async run(): Promise<Event | undefined> {
    const turn = this.#turn;
    if (this.#backoff) await turn.sleep(this.#backoff.key, this.#backoff.ms);
    const prepared = await turn.work(() => this.#prepare());
    if ('error' in prepared)
      return this.#fail(prepared.error, prepared.fallback && this.#hasFallback ? { next: 'fallback' } : {});

    let { request } = prepared;
    if (this.#policy.budgetsOf(turn.session).length > 0) {
      request = { ...request, maxOutputTokens: request.maxOutputTokens ?? DEFAULT_OUTPUT_TOKENS };
      const refusal = await this.#reserve(request);
      if (refusal) return this.#fail(refusal, {});
    }
    return turn.work(() => this.#stream(request));
  }

  async #prepare(): Promise<{ request: ModelRequest } | { error: StoredError; fallback: boolean }> {
    const model = this.#model;
    try {
      await model.prepare();
    } catch (error) {
      return { error: storeError(error, 'auth'), fallback: true };
    }
    if (this.#call.needsPrice && model.highestCost(1, 1) === undefined)
      return { error: unpriced(model.id, '"limits.usd"'), fallback: false };
    let request: ModelRequest = { maxOutputTokens: model.maxOutputTokens, ...this.#call.request };
    try {
      for (const hooks of this.#hooks)
        request = (await hooks.beforeModel?.(this.#hookCall(request)))?.request ?? request;
    } catch (error) {
      return { error: hookFailure(error), fallback: false };
    }
    return { request };
  }

  async #reserve(request: ModelRequest): Promise<StoredError | undefined> {
    if (this.#model.unbounded) return unboundedBy(this.#model.unbounded);
    const inputTokens = inputBound(request);
    const outputTokens = request.maxOutputTokens ?? 0;
    const usd = inputTokens === undefined ? undefined : this.#model.highestCost(inputTokens, outputTokens);
    this.#held = { steps: 0, inputTokens: inputTokens ?? 0, outputTokens, usd: usd ?? 0 };
    return reserve(this.#turn, this.#policy, this.#base, {
      usd,
      tokens: inputTokens === undefined ? undefined : inputTokens + outputTokens,
    });
  }

  async #stream(request: ModelRequest): Promise<Event | undefined> {
    const turn = this.#turn;
    const { labels, intent, silent, maxRunningMs } = this.#call;
    const { key, attempt, model } = this.#base;
    await turn.parts.intend(
      ModelStarted({ key, attempt, model, ...labels, ...intent, estimate: this.#estimate(request, 0) }),
    );

    const abort = new Abort();
    const deltas = new Deltas(turn, key, attempt, this.#policy.holdBack);
    const stopTimer =
      maxRunningMs === undefined
        ? undefined
        : turn.parts.clock.timer(maxRunningMs - turn.runningMs, () => abort.abort());
    const stopListening = turn.parts.onAbort((reason) => {
      deltas.flush();
      abort.abort(reason);
    });
    const result = await this.#model.stream(request, {
      abort,
      onText: (text) => silent || deltas.add(text),
    });
    stopTimer?.();
    stopListening();
    deltas.flush('reply' in result);

    if ('reply' in result) return this.#accept(request, result.reply);
    const cost = this.#charge(result.failure.billable ? this.#estimate(request, deltas.length) : undefined, true);
    if (abort.aborted)
      return this.#fail({ code: 'max_seconds', message: 'The turn ran out of time during a model call.' }, cost);
    return this.#fail(
      { code: result.failure.kind, message: result.failure.message },
      { ...cost, ...this.#recovery(result.failure) },
    );
  }

  async #accept(request: ModelRequest, given: Reply): Promise<Event | undefined> {
    const { usage } = given;
    const spent = usage
      ? { steps: 1, inputTokens: usage.inputTokens, outputTokens: usage.outputTokens, usd: usage.usd ?? 0 }
      : { ...this.#estimate(request, JSON.stringify(given.content).length), steps: 1 };
    let reply = given;
    try {
      for (const hooks of this.#hooks)
        reply = (await hooks.afterModel?.({ ...this.#hookCall(request), reply }))?.reply ?? reply;
    } catch (error) {
      return this.#fail(hookFailure(error), this.#charge(spent, !usage));
    }
    const cost = this.#charge(spent, !usage);
    if (reply.finish === 'refusal') {
      const text = reply.content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
      const error = { code: 'refusal', message: `The model refused.${text ? ` It said: ${text}` : ''}` };
      return this.#fail(error, this.#hasFallback ? { ...cost, next: 'fallback' } : cost);
    }
    // A model object or a hook may give values that JSON would change, so the reply is normalised before it is folded.
    const content: Reply['content'] = JSON.parse(JSON.stringify(reply.content));
    const { key, attempt, model } = this.#base;
    const { finish, answer, problem } = reply;
    const { labels } = this.#call;
    return this.#turn.parts.finish(
      ModelCompleted({
        key,
        attempt,
        model,
        ...labels,
        content,
        finish,
        answer,
        problem,
        usage: spent,
        estimated: cost.estimated,
      }),
    );
  }

  #recovery({ kind, retryAfterMs }: ModelFailure): { next?: 'retry' | 'fallback'; retryInMs?: number } {
    const { attempts = 5, firstSeconds = 0.5, longestSeconds = 60 } = this.#call.retry ?? {};
    const failures = this.#retries + 1;
    if (kind === 'transient' && failures < attempts) {
      return {
        next: 'retry',
        retryInMs:
          retryAfterMs ?? backoffMs(this.#turn.parts.clock, failures, firstSeconds * 1000, longestSeconds * 1000),
      };
    }
    return this.#hasFallback && !(kind === 'context' && this.#call.canShorten?.()) ? { next: 'fallback' } : {};
  }

  /** Unknown usage counts as all that was held, or, with no budget to protect, as a guess from the length of the text. */
  #estimate(request: ModelRequest, outputChars: number): Usage {
    if (this.#held) return this.#held;
    const inputTokens = Math.ceil((this.#call.inputChars ?? JSON.stringify(request).length) / CHARS_PER_TOKEN);
    const outputTokens = Math.ceil(outputChars / CHARS_PER_TOKEN);
    return { steps: 0, inputTokens, outputTokens, usd: this.#model.highestCost(inputTokens, outputTokens) ?? 0 };
  }

  /** Settles the hold, and returns the fields that put the cost in the log. */
  #charge(usage: Usage | undefined, estimated: boolean): { usage?: Usage; estimated?: boolean } {
    if (this.#held)
      this.#turn.parts.settle(this.#call.key, {
        usd: usage?.usd ?? 0,
        tokens: usage ? usage.inputTokens + usage.outputTokens : 0,
      });
    return usage ? { usage, estimated: estimated || undefined } : {};
  }

  async #fail(error: StoredError, fields: { usage?: Usage; next?: 'retry' | 'fallback' }): Promise<Event | undefined> {
    const event: NewEvent = ModelFailed({ ...this.#base, error, ...fields, final: fields.next ? undefined : true });
    if (!fields.next) return this.#turn.parts.finish(event);
    this.#turn.record(event);
    return undefined;
  }

  #hookCall(request: ModelRequest): { sessionId: string; tenant: string; model: string; request: ModelRequest } {
    return { sessionId: this.#turn.session.id, tenant: this.#turn.session.tenant, model: this.#model.id, request };
  }
}

function hookFailure(error: unknown): StoredError {
  return { code: 'hook_failed', message: `A model hook failed: ${messageOf(error)}` };
}
