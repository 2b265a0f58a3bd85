// The requests that stand for ADK's pauses. ADK for Python opens the same shapes.
import { REQUEST_INPUT_FUNCTION_CALL_NAME, type UserInputRequest } from '@google/adk';
import { z } from 'zod';
import { type Answer, expiryOf, isRecord, type Json, toJson } from '../adapter.js';
import { CREDENTIAL_TOOL, type CredentialRequest } from './credentials.js';
import { keyAt, type Place, refuse } from './place.js';
import { ruleOf } from './rules.js';

type Args = Record<string, unknown>;

export interface Confirmation {
  tool: string;
  args: Args;
  hint?: string;
  payload?: unknown;
}

/** `args` is set if the person has edited the call's arguments. */
export type Confirmed = { denied: string } | { payload: unknown; args?: Args };

export async function askToConfirm(place: Place, agent: string, confirmation: Confirmation): Promise<Confirmed> {
  const { tool, args, hint, payload } = confirmation;
  const answer = await place.run.turn.ask(keyAt(place, `${agent}/${tool}/confirm`, args), {
    kind: 'approval',
    tool,
    args: toJson({ ...args, $payload: payload }) ?? null,
    message: hint || `"${tool}" needs approval.`,
    expiry: expiryOf(ruleOf(place, tool)?.approvalExpiry),
  });
  if (answer.decision !== 'approve') return { denied: denial('call', answer) };
  if (!isRecord(answer.args)) return { payload };
  const { $payload = payload, ...edited } = answer.args;
  return { payload: $payload, args: Object.keys(edited).length > 0 ? edited : undefined };
}

/** An approval, since it has no field for a value, in which a person could put the secret. Throws if it is denied. */
export async function askForCredential(place: Place, asker: string, request: CredentialRequest): Promise<void> {
  const { run } = place;
  const needs = `"${asker}" needs the credential "${request.credentialKey}"`;
  if (!run.credentials.hasService)
    return refuse(run, `${needs}. An answer would be logged, so give fromAdk a "credentialService" that holds it.`);
  const secret = request.authUri ? 'its access token' : 'it';
  const answer = await run.turn.ask(keyAt(place, `${asker}/credential`, request.credentialKey), {
    kind: 'approval',
    tool: CREDENTIAL_TOOL,
    args: request,
    message: `${needs}. Store ${secret} in the credential service, and then approve. Put no secret in the answer.`,
  });
  if (answer.decision !== 'approve') throw Object.assign(new Error(denial('credential', answer)), { code: 'denied' });
}

export interface OpenCall {
  tool: string;
  args: Args;
  /** What the tool has returned so far. */
  interim?: unknown;
  /** What the model has said since. */
  said?: string;
}

export async function askForResult(place: Place, agent: string, call: OpenCall): Promise<Json> {
  const { tool, args, interim, said } = call;
  const choices = tool === 'get_user_choice' && Array.isArray(args.options) ? args.options : undefined;
  let message = said || `"${tool}" waits for its result.`;
  if (choices) message = `Choose one of: ${choices.join(', ')}.`;
  if (tool === REQUEST_INPUT_FUNCTION_CALL_NAME && typeof args.message === 'string') message = args.message;
  const shown = toJson({ ...args, ...(choices && { choices }), $result: interim }) ?? null;
  const key = keyAt(place, `${agent}/${tool}/result`, args);
  return toJson((await place.run.turn.ask(key, { kind: 'question', tool, args: shown, message })).value) ?? null;
}

/** Asks until the reply fits the schema, since ADK too leaves its question open after one that does not. */
export async function askForInput(place: Place, node: string, request: UserInputRequest): Promise<Json> {
  const { message, payload, responseSchema } = request;
  const args = toJson({ message, payload, response_schema: responseSchema }) ?? null;
  const question = message ?? `"${node}" waits for input.`;
  let problem = '';
  for (;;) {
    const answer = await place.run.turn.ask(keyAt(place, `${node}/input`), {
      kind: 'question',
      tool: REQUEST_INPUT_FUNCTION_CALL_NAME,
      args,
      message: `${question}${problem}`,
    });
    const read = readReply(toJson(answer.value) ?? null, responseSchema);
    if ('value' in read) return read.value;
    problem = `\nThe last reply did not fit the schema.\n${read.problem}`;
  }
}

/** As ADK does, it checks only objects and lists, and reads text as JSON where the schema wants no text. */
function readReply(reply: Json, jsonSchema: unknown): { value: Json } | { problem: string } {
  const schema = isRecord(jsonSchema) ? unlessItThrows(() => z.fromJSONSchema(jsonSchema)) : undefined;
  if (!schema || schema.safeParse(reply).success) return { value: reply };
  const value: Json = typeof reply === 'string' ? (unlessItThrows(() => JSON.parse(reply)) ?? reply) : reply;
  const { error } = schema.safeParse(value);
  return error && typeof value === 'object' && value !== null ? { problem: z.prettifyError(error) } : { value };
}

function unlessItThrows<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function denial(what: 'call' | 'credential', { by = 'a person', reason }: Answer): string {
  const effect = what === 'call' ? ', and did not run' : '';
  return `The ${what} was denied by ${by}${effect}.${reason ? ` Reason: ${reason}` : ''}`;
}
