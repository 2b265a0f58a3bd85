import { type Context, isAgentTool, isFunctionTool, NodeTool, ToolConfirmation } from '@google/adk';
import {
  type ForeignToolCall,
  isRecord,
  type Json,
  messageOf,
  noted,
  type Outcome,
  type StepCall,
  type ToolRule,
} from '../adapter.js';
import { type Attempt, actionsOf, applyActions, attempt, readAttempt, tookNoEffect } from './attempt.js';
import { at, keyAt, type PassedCall, type Place } from './place.js';
import { askForCredential, askToConfirm } from './requests.js';
import { ruleOf } from './rules.js';

type Args = Record<string, unknown>;
type Execute = (args: Args) => Promise<unknown>;

// A program that approves everything would otherwise go round for ever with a tool that is never satisfied.
const MOST_REQUESTS = 10;

/** Passes one call through the gate. As in ADK, a tool that asks for something runs again once it has the answer. */
export async function callTool(place: Place, call: PassedCall, execute: Execute): Promise<unknown> {
  const { tool, context } = call;
  const { calls, unfinished } = place.run;
  calls.set(context.functionCallId ?? '', call);
  const { invocationContext } = context;
  if (tool.isLongRunning) unfinished.set(invocationContext, [...(unfinished.get(invocationContext) ?? []), call]);
  try {
    return await runUntilSatisfied(place, call, execute);
  } catch (error) {
    call.error = messageOf(error);
    throw error;
  }
}

async function runUntilSatisfied(place: Place, call: PassedCall, execute: Execute): Promise<unknown> {
  const { tool, context } = call;
  // A callback asked, and has let the call through in spite of the answer.
  if (context.toolConfirmation?.confirmed === false) throw denied('The call was denied, and did not run.');
  let { args } = call;
  let confirm = false;
  for (let asked = 0; asked <= MOST_REQUESTS; asked++) {
    const ran = await runOnce(place, call, { args, confirm }, execute);
    if (!ran.$confirm && !ran.$credential) return ran.result;
    args = ran.args ?? args;
    confirm = false;
    if (ran.$credential) {
      await askForCredential(place, tool.name, ran.$credential);
    } else if (ran.hint === undefined && ran.payload === undefined) {
      // The gate asks, and runs the tool only if the answer is yes.
      confirm = true;
      context.toolConfirmation = new ToolConfirmation({ confirmed: true });
    } else {
      const { hint, payload } = ran;
      const answer = await askToConfirm(place, callerOf(context), { tool: tool.name, args, hint, payload });
      if ('denied' in answer) throw denied(answer.denied);
      args = answer.args ?? args;
      context.toolConfirmation = new ToolConfirmation({ confirmed: true, hint, payload: answer.payload });
    }
  }
  throw new Error(`"${tool.name}" has not got what it needs after ${MOST_REQUESTS} answers, so it did not run.`);
}

async function runOnce(
  place: Place,
  call: PassedCall,
  { args, confirm }: { args: Args; confirm: boolean },
  execute: Execute,
): Promise<Attempt> {
  const { tool, context } = call;
  const { turn, credentials } = place.run;
  const { name } = tool;
  const key = keyAt(place, `${callerOf(context)}/${name}`, call.args);
  const subAgent = ruleOf(place, name)?.subAgent ?? (isAgentTool(tool) || tool instanceof NodeTool);
  const run = (given: Json, { signal }: StepCall): Promise<unknown> =>
    at({ ...place, inTool: place.inTool || !subAgent }, async () => {
      const admitted = isRecord(given) ? given : {};
      // So that a tool that heeds ADK's signal also stops at its rule's timeout.
      const { abortSignal = signal } = context.invocationContext;
      Object.assign(context, { abortSignal: AbortSignal.any([abortSignal, signal]) });
      const logged = await attempt(credentials, context, admitted, () => execute(admitted)).catch((error) => {
        throw credentials.redactError(error);
      });
      return !subAgent && tookNoEffect(logged) ? turn.withoutEffect(name, logged) : logged;
    });
  const rule: ToolRule = { subAgent, approval: confirm || ruleOf(place, name)?.approval };
  const parse = (given: Json): unknown => isFunctionTool(tool) && Reflect.get(tool, 'parameters')?.parse?.(given);
  const editSchema = (): unknown => {
    const declared = tool._getDeclaration();
    return declared?.parametersJsonSchema ?? declared?.parameters;
  };
  const outcome = await turn.tool({ key, name, args, rule, parse, editSchema, run });
  // A tool that is a workflow's node has no agent, and so no model to tell.
  const told = noted(outcome, context.invocationContext.agent ? 'model' : 'code');
  if (told !== undefined) return { result: told };

  // A failure has no room for what the tool wrote, and a result that was cut has lost it.
  if (!subAgent && (outcome.cutFromBytes || turn.thrownBy(outcome))) {
    const wrote = await turn.step(`${key}/wrote`, () => actionsOf(credentials, context), { effect: 'read' });
    applyActions(context, wrote.result);
  }
  const ran = readAttempt(resultOf(place, outcome));
  applyActions(context, ran.$actions);
  return ran;
}

/** For running code, which is no tool in ADK, but is one to the gate. */
export async function callAsTool(place: Place, agent: string, call: ForeignToolCall): Promise<Json | undefined> {
  const { name, args } = call;
  const rule = { approval: ruleOf(place, name)?.approval };
  const outcome = await place.run.turn.tool({ ...call, key: keyAt(place, `${agent}/${name}`, args), rule });
  const result = resultOf(place, outcome);
  const stdout = noted({ ...outcome, result: Object(result).stdout ?? result }, 'model');
  return stdout === undefined ? result : { stdout, stderr: '', outputFiles: [] };
}

function resultOf({ run: { turn } }: Place, outcome: Outcome): Json | undefined {
  const { result, error } = outcome;
  if (error) throw turn.thrownBy(outcome) ?? Object.assign(new Error(error.message), { code: error.code });
  return result;
}

/** A tool that is a workflow's node has no agent. */
function callerOf({ invocationContext }: Context): string {
  return invocationContext.agent?.name ?? 'node';
}

function denied(message: string): Error {
  return Object.assign(new Error(message), { code: 'denied' });
}
