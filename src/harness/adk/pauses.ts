import { isDeepStrictEqual } from 'node:util';
import {
  createEvent,
  type Event,
  getFunctionCalls,
  getFunctionResponses,
  getUserInputRequests,
  type InvocationContext,
  type LlmAgent,
  NodeTool,
  REQUEST_CONFIRMATION_FUNCTION_CALL_NAME,
  REQUEST_INPUT_FUNCTION_CALL_NAME,
} from '@google/adk';
import { asText, isRecord, type Json } from '../adapter.js';
import { type Part, textOf } from './content.js';
import { type PassedCall, type Place, refuse } from './place.js';
import { askForResult, askToConfirm, type OpenCall } from './requests.js';

/**
 * Runs an agent, and plays ADK's client for it: when it stops for an answer, a person is asked, and it goes on with
 * the answer in its session. A new message to the runner would reach only the root, and start a sequence all over again.
 */
export class PausingAgent {
  readonly #place: Place;
  readonly #agent: LlmAgent;
  readonly #context: InvocationContext;
  /** What tools have returned, by the call's id. */
  readonly #responses = new Map<string | undefined, unknown>();
  #last: Event | undefined;

  constructor(place: Place, agent: LlmAgent, context: InvocationContext) {
    this.#place = place;
    this.#agent = agent;
    this.#context = context;
  }

  async *run(untilPause: () => AsyncGenerator<Event>): AsyncGenerator<Event> {
    for (;;) {
      let answered = false;
      for await (const event of untilPause()) {
        await this.#refuseCredentials(event);
        this.#last = event;
        const responses = event.author === this.#agent.name ? getFunctionResponses(event) : [];
        for (const { id, response } of responses) this.#responses.set(id, response);
        // A workflow would take the ids to mean that this node has stopped.
        yield this.#place.inNode && event.longRunningToolIds?.length ? { ...event, longRunningToolIds: [] } : event;
        // The model comes next, and Gemini refuses results for only some of a reply's calls.
        answered = responses.length > 0 && (await this.#tell(this.#finishCalls((call) => !this.#hasResponse(call))));
      }
      const failed = this.#last?.errorCode && !textOf(this.#last);
      if (failed || this.#context.abortSignal?.aborted) return;
      if (!answered && !(await this.#answerPauses())) return;
      this.#context.endInvocation = false;
      this.#last = undefined;
    }
  }

  /** Whether the agent has anything new to go on with. */
  async #answerPauses(): Promise<boolean> {
    const last = this.#last;
    const calls = last && this.#context.endInvocation ? getFunctionCalls(last) : [];
    const confirmations = calls.filter(({ name }) => name === REQUEST_CONFIRMATION_FUNCTION_CALL_NAME);
    if (confirmations.length > 0) {
      const parts = Promise.all(confirmations.map(({ id, args }) => this.#confirm(id, args)));
      // ADK reads confirmations only from the latest message.
      return this.#tell([parts]);
    }
    if (calls.length > 0 && this.#context.runConfig?.pauseOnToolCalls)
      return this.#tell(calls.map(({ id, name: tool = '', args = {} }) => this.#askForResult(id, { tool, args })));
    return this.#tell(this.#finishCalls(() => true));
  }

  #hasResponse({ context }: PassedCall): boolean {
    return this.#responses.has(context.functionCallId);
  }

  #finishCalls(isDue: (call: PassedCall) => boolean): Promise<Part[]>[] {
    const { unfinished } = this.#place.run;
    const calls = unfinished.get(this.#context) ?? [];
    unfinished.set(
      this.#context,
      calls.filter((call) => !isDue(call)),
    );
    return calls.filter(isDue).map((call) => this.#finish(call));
  }

  async #finish(call: PassedCall): Promise<Part[]> {
    const { tool, args, context, error } = call;
    const id = context.functionCallId;
    this.#place.run.asked.add(id ?? '');
    if (error !== undefined && tool.name === REQUEST_INPUT_FUNCTION_CALL_NAME)
      return [{ text: `Your question was not asked. ${error}` }];
    // ADK drops the error of a long-running tool, and would leave its call without a result.
    if (error !== undefined) return this.#hasResponse(call) ? [] : [response(id, tool.name, { error })];
    if (tool instanceof NodeTool) return this.#hasResponse(call) ? [] : [response(id, tool.name, null)];
    const said = this.#last && textOf(this.#last);
    return this.#askForResult(id, { tool: tool.name, args, interim: this.#responses.get(id), said });
  }

  async #askForResult(id: string | undefined, call: OpenCall): Promise<Part[]> {
    this.#place.run.asked.add(id ?? '');
    const value = await askForResult(this.#place, this.#agent.name, call);
    // ADK hides this tool's calls and results from the model, which gets the answer only as a message.
    if (call.tool === REQUEST_INPUT_FUNCTION_CALL_NAME) return [...this.#recap(call), { text: asText(value) || '""' }];
    return value === null && call.interim !== undefined ? [] : [response(id, call.tool, value)];
  }

  /** An agent that is shown only the latest message would get an answer without its task. */
  #recap({ args }: OpenCall): Part[] {
    if (this.#agent.includeContents !== 'none') return [];
    const { session, branch } = this.#context;
    const task = session.events.findLast(
      (event) => event.author !== this.#agent.name && (!event.branch || event.branch === branch) && textOf(event),
    );
    return [...(task ? [{ text: textOf(task) }] : []), { text: `You asked: ${args.message}\nThe answer:` }];
  }

  /** A callback has asked, and so the tool has not reached the gate. */
  async #confirm(id: string | undefined, request: Record<string, unknown> = {}): Promise<Part> {
    const { id: callId, name: tool, args = {} } = Object(request.originalFunctionCall);
    const { hint, payload } = Object(request.toolConfirmation);
    const { run } = this.#place;
    run.asked.add(id ?? '').add(callId);
    const answer = await askToConfirm(this.#place, this.#agent.name, { tool, args, hint, payload });
    if ('denied' in answer) return response(id, REQUEST_CONFIRMATION_FUNCTION_CALL_NAME, { confirmed: false });
    if (answer.args && !isDeepStrictEqual(answer.args, args))
      return refuse(
        run,
        `A callback asked to confirm "${tool}", so ADK lets nobody edit its arguments. It did not run.`,
      );
    return response(id, REQUEST_CONFIRMATION_FUNCTION_CALL_NAME, { confirmed: true, payload: answer.payload });
  }

  /** A tool's own request never becomes an event. */
  async #refuseCredentials(event: Event): Promise<void> {
    if (event.nodeInfo || !getUserInputRequests(event).some(({ kind }) => kind === 'credential')) return;
    const message = `A callback of "${event.author}" requested a credential, which would be logged. Request it in the tool.`;
    await refuse(this.#place.run, message);
  }

  /** Adds a message for each answer, since ADK refuses one that answers the calls of several replies. */
  async #tell(answers: Promise<Part[]>[]): Promise<boolean> {
    const messages = (await Promise.all(answers)).filter((parts) => parts.length > 0);
    const { session, sessionService, invocationId, branch, isolationScope } = this.#context;
    for (const parts of messages) {
      const content = { role: 'user', parts };
      const event = createEvent({ author: 'user', invocationId, branch, isolationScope, content });
      await sessionService?.appendEvent({ session, event });
    }
    return messages.length > 0;
  }
}

function response(id: string | undefined, name: string, value: Json | Record<string, unknown>): Part {
  return { functionResponse: { id, name, response: isRecord(value) ? value : { result: value } } };
}
