import { z } from 'zod';
import {
  type Duration,
  type ForeignToolCall,
  type HarnessTurn,
  isCounted,
  isRecord,
  type Json,
  messageOf,
  noted,
  PerdureError,
  toJson,
} from '../adapter.js';
import { modelReply, type Orders, type Request, type Result, requestSchema } from './protocol.js';

/** Runs the Python function that belongs to a call. */
export type Perform = (orders: Orders, signal: AbortSignal, onText?: (text: string) => void) => Promise<Json>;

/**
 * Does what Python asks for. Every failure is given back as an `error`, for Python to raise. `alwaysRetries` has the model
 * gate make its own attempts even where the framework has a plan for failures.
 */
export async function answer(
  turn: HarnessTurn<unknown>,
  key: string,
  request: Json,
  perform: Perform,
  alwaysRetries: boolean,
): Promise<Result> {
  try {
    const parsed = requestSchema.safeParse(request);
    if (!parsed.success) throw new PerdureError('invalid_input', `Call "${key}": ${z.prettifyError(parsed.error)}`);
    const outcome = await dispatch(turn, key, parsed.data, perform, alwaysRetries);
    return { result: outcome.result, error: outcome.error, raised: raisedIn(turn, outcome) };
  } catch (error) {
    const { code = 'error', name } = Object(error);
    return { error: { code: String(code), message: messageOf(error), name }, raised: raisedIn(turn, error) };
  }
}

function raisedIn(turn: HarnessTurn<unknown>, failure: unknown): Result['raised'] {
  const thrown = turn.thrownBy(failure);
  if (!thrown || !('foreign' in thrown)) return undefined;
  return { message: thrown.message, foreign: toJson(thrown.foreign) ?? null };
}

async function dispatch(
  turn: HarnessTurn<unknown>,
  key: string,
  request: Request,
  perform: Perform,
  alwaysRetries: boolean,
): Promise<Result> {
  switch (request.verb) {
    case 'step':
      return turn.step(key, ({ idempotencyKey, signal }) => perform({ idempotencyKey }, signal), {
        effect: request.effect,
        was: request.was,
        output: request.output,
        retry: request.attempts === undefined ? undefined : { attempts: request.attempts },
      });
    case 'patched':
      return { result: turn.patched(request.id) };
    case 'tool': {
      const counted = isCounted(turn.ruleOf(request.name));
      const outcome = await turn.tool({
        ...callOf(turn, key, request, request.effect && { effect: request.effect }),
        run: (args, { idempotencyKey, signal }) => perform({ args, idempotencyKey, counted }, signal),
      });
      const told = noted(outcome, request.forModel ? 'model' : 'code');
      return told === undefined ? outcome : { result: told };
    }
    case 'admit':
      return turn.tool({ ...callOf(turn, key, request, { subAgent: true }), run: (args) => args });
    case 'model': {
      const once = request.handled === true && !alwaysRetries;
      const result = await turn.model({
        ...request,
        key,
        // A call that Python's death cut off raised nothing that the framework could handle.
        verdictOn: (error) => (once && 'foreign' in Object(error) ? { final: true } : {}),
        run: async ({ maxOutputTokens, signal, onText }) =>
          modelReply.parse(await perform({ maxOutputTokens }, signal, onText).catch(asLostConnection)),
      });
      return { result };
    }
    case 'send':
      return {
        result: await turn.send(key, request.session, request.value, {
          topic: request.topic,
          after: duration(request.afterMs),
        }),
      };
    case 'receive':
      return { result: await turn.receive(key, { topic: request.topic, timeout: duration(request.timeoutMs) }) };
    case 'sleep':
      return { result: await turn.sleep(key, { ms: request.ms }) };
    case 'ask':
      return {
        result: (await turn.ask(key, { kind: 'question', message: request.message, args: request.args })).value,
      };
    case 'request': {
      const { kind, tool, message, args, schema } = request;
      return {
        result: await turn.ask(key, { kind, tool, message, args, schema: isRecord(schema) ? schema : undefined }),
      };
    }
    case 'child': {
      const { status, output, error } = await turn.child(key, request.agent, request.input);
      if (status === 'completed') return { result: output };
      throw new PerdureError('child_failed', `"${request.agent}" ended as ${status}. ${error?.message ?? ''}`.trim());
    }
  }
}

function callOf(
  turn: HarnessTurn<unknown>,
  key: string,
  { name, args, schema, confirms }: Extract<Request, { verb: 'tool' | 'admit' }>,
  own: ForeignToolCall['rule'],
): Omit<ForeignToolCall, 'run'> {
  const { approvals, recheck } = turn.ruleOf(name);
  // Which framework a rule is for is not known where it is given. If no one else would ask, these two mean that the gate does.
  const approval = !confirms && (approvals ?? recheck) !== undefined;
  return { key, name, args, rule: { ...own, approval }, editSchema: () => schema };
}

function duration(ms: number | undefined): Duration | undefined {
  return ms === undefined ? undefined : { ms };
}

/** The model gate takes our own errors for refusals, which cost nothing and are not retried. A cut call is neither. */
function asLostConnection(error: unknown): never {
  throw error instanceof PerdureError ? new Error(error.message) : error;
}
