import { Abort } from '../kernel/abort.js';
import { messageOf, type StoredError, storeError } from '../kernel/errors.js';
import type { Event, Usage } from '../kernel/events.js';
import { servedBy } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { unpriced } from './budget.js';
import type { ModelCall, ModelOutcome, ModelPolicy } from './call.js';
import { Deltas } from './deltas.js';
import { type AttemptFields, ModelCompleted, ModelFailed, ModelStarted } from './events.js';
import type { ModelHookCall, ModelHooks } from './hooks.js';
import { Meter } from './meter.js';
import { causeOf, type Place, placeOf, type Recovery, recoveryFrom } from './recovery.js';
import type { Model, ModelRequest, Reply } from './types.js';

/** Every model call passes through here, whichever harness makes it: rate limit, budget, retries, fallbacks, cost and hooks. */
export async function callModel(turn: Turn, policy: ModelPolicy, call: ModelCall): Promise<ModelOutcome> {
  const recorded = turn.parts.take(call.key);
  let outcome = recorded && (await recorded);
  turn.parts.noteCut(call.key);
  while (!outcome) outcome = await new ModelAttempt(turn, policy, call).run();
  if (ModelCompleted.is(outcome)) return { reply: outcome.data };
  return {
    error: ModelFailed.is(outcome) ? outcome.data.error : { code: 'error', message: 'The model call has no reply.' },
  };
}

/** The next attempt at a call. */
class ModelAttempt {
  readonly #turn: Turn;
  readonly #policy: ModelPolicy;
  readonly #call: ModelCall;
  readonly #hooks: readonly ModelHooks[];
  readonly #model: Model;
  readonly #place: Place;
  readonly #meter: Meter;

  constructor(turn: Turn, policy: ModelPolicy, call: ModelCall) {
    this.#turn = turn;
    this.#policy = policy;
    this.#call = call;
    this.#hooks = policy.hooks.concat(call.hooks ?? []);
    this.#place = placeOf(call, turn.entry(call.key));
    this.#model = this.#place.model;
    this.#meter = new Meter(turn, policy, call, this.#place);
  }

  /** Resolves to the call's outcome, or to undefined if another attempt is to follow. */
  async run(): Promise<Event | undefined> {
    const turn = this.#turn;
    const { backoff } = this.#place;
    if (backoff)
      await (backoff.hold ? turn.parts.holdOnce(backoff.key, backoff.hold) : turn.sleep(backoff.key, backoff.ms));
    const prepared = await turn.work(() => this.#prepare());
    if ('error' in prepared)
      return this.#fail(prepared.error, prepared.fallback && this.#place.hasFallback ? { next: 'fallback' } : {});

    const admitted = await this.#meter.admit(prepared.request);
    if ('error' in admitted) return this.#fail(admitted.error, {});
    return await turn.work(() => this.#stream(admitted.request));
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
    let request: ModelRequest = Object.assign({ maxOutputTokens: model.maxOutputTokens }, this.#call.request);
    try {
      for (const hooks of this.#hooks)
        request = (await hooks.beforeModel?.(this.#hookCall(request)))?.request ?? request;
    } catch (error) {
      return { error: hookFailure(error), fallback: false };
    }
    return { request };
  }

  async #stream(request: ModelRequest): Promise<Event | undefined> {
    const turn = this.#turn;
    const { key, intent, silent, maxRunningMs, providerTools, labels } = this.#call;
    await turn.parts.intend(
      ModelStarted(Object.assign(this.#identity(), intent, { estimate: this.#meter.estimate(request, 0) })),
    );

    const abort = new Abort();
    const deltas = new Deltas(turn, key, this.#place.attempt, this.#policy.holdBack);
    const stopTimer =
      maxRunningMs === undefined
        ? undefined
        : turn.parts.clock.timer(maxRunningMs - turn.runningMs, () => abort.abort());
    const stopListening = turn.parts.onAbort((reason) => {
      deltas.flush();
      abort.abort(reason);
    });
    // Only a chat shows drafts, and a hook that redacts a reply must see all of it before any is stored.
    const drafts = turn.session.settings.own.chat && !silent && !this.#hooks.some(({ afterModel }) => afterModel);
    const result = await this.#model.stream(
      request,
      { abort, onText: (text) => silent || deltas.add(text), onDraft: drafts ? deltas.add.bind(deltas) : undefined },
      { providerTools, final: labels?.purpose !== undefined },
    );
    stopTimer?.();
    stopListening();
    deltas.flush('reply' in result);

    if ('reply' in result) {
      if (this.#policy.outages.answered(this.#model.id)) turn.parts.recovered(causeOf(this.#call));
      return await this.#accept(request, result.reply);
    }
    const cost = this.#meter.charge(this.#meter.costOfFailure(request, result.failure, deltas.length), true);
    if (abort.aborted)
      return this.#fail({ code: 'max_seconds', message: 'The turn ran out of time during a model call.' }, cost);
    const { kind: code, message, thrown } = result.failure;
    return this.#fail(
      { code, message, ...(thrown !== undefined && { thrown }) },
      { ...cost, ...recoveryFrom(result.failure, this.#call, this.#place, turn, this.#policy.outages) },
    );
  }

  async #accept(request: ModelRequest, given: Reply): Promise<Event | undefined> {
    const { usage } = given;
    const spent = usage
      ? { steps: 1, ...usage, usd: usage.usd ?? 0 }
      : { ...this.#meter.estimate(request, JSON.stringify(given.content).length), steps: 1 };
    let reply = given;
    try {
      for (const hooks of this.#hooks)
        reply = (await hooks.afterModel?.({ ...this.#hookCall(request), reply }))?.reply ?? reply;
    } catch (error) {
      return this.#fail(hookFailure(error), this.#meter.charge(spent, !usage));
    }
    const cost = this.#meter.charge(spent, !usage);
    if (reply.finish === 'length' && this.#meter.cramped) {
      const error = { code: 'budget', message: 'The reply was cut off, since the budget had little left for it.' };
      return this.#fail(error, { ...cost, next: 'retry', spared: 'budget' });
    }
    if (reply.finish === 'refusal') {
      const text = reply.content.flatMap((part) => (part.type === 'text' ? part.text : [])).join('');
      const error = { code: 'refusal', message: `The model refused.${text ? ` It said: ${text}` : ''}` };
      return this.#fail(error, this.#place.hasFallback ? { ...cost, next: 'fallback' } : cost);
    }
    // A model object or a hook may give values that JSON would change, so the reply is normalised before it is folded.
    const content: Reply['content'] = JSON.parse(JSON.stringify(reply.content));
    const { finish, answer, problem, repairs } = reply;
    const { paused, warnings, droppedReasoning } = given;
    const found = given.content.some(({ type }) => type === 'provider-result' || type === 'source');
    const memo = found ? this.#call.memoIfFound : undefined;
    const facts = { paused, warnings, droppedReasoning, memo, usage: spent, estimated: cost.estimated };
    const fields = { content, finish, answer, problem, repairs, ...facts };
    return await this.#turn.parts.finish(ModelCompleted(Object.assign(this.#identity(), fields)));
  }

  /** What each event of this attempt starts with. */
  #identity(): AttemptFields {
    const { key, labels = {} } = this.#call;
    const { purpose, role, prompt, promptVersion, withheld, agent } = labels;
    return {
      key,
      attempt: this.#place.attempt,
      model: this.#model.id,
      purpose,
      role,
      prompt,
      promptVersion,
      withheld,
      agent,
    };
  }

  async #fail(error: StoredError, fields: Recovery & { usage?: Usage }): Promise<Event | undefined> {
    const event = ModelFailed({ ...this.#identity(), error, ...fields, final: fields.next ? undefined : true });
    if (!fields.next) return this.#turn.parts.finish(event);
    this.#turn.record(event);
    return undefined;
  }

  #hookCall(request: ModelRequest): ModelHookCall {
    return { ...servedBy(this.#turn), model: this.#model.id, request };
  }
}

function hookFailure(error: unknown): StoredError {
  return { code: 'hook_failed', message: `A model hook failed: ${messageOf(error)}` };
}
