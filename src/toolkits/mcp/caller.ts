import { setTimeout as delay } from 'node:timers/promises';
import {
  type CallToolResult,
  type InputRequiredResult,
  isInputRequiredResult,
  type Tool as McpTool,
  UrlElicitationRequiredError,
} from '@modelcontextprotocol/client';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import { digest } from '../../kernel/ids.js';
import { canonical, type Json, toJson } from '../../kernel/json.js';
import { servedBy } from '../../kernel/served.js';
import type { Effect } from '../../kernel/step.js';
import type { Turn } from '../../kernel/turn.js';
import { redactedData } from '../../net/redaction.js';
import type { Database } from '../../store/database.js';
import { Pause } from '../../tool/pause.js';
import type { ToolCall } from '../../tool/tool.js';
import type { ServerAccess } from './access.js';
import type { Asker } from './askers.js';
import type { Round } from './link.js';
import { SignInNeeded } from './oauth/bearer.js';
import { askToSignIn, isRefused, type Need } from './oauth/sign-in.js';
import { OpenCall } from './open-call.js';
import { type Next, ParkedCalls } from './parked-calls.js';
import { putQuestion, type Question, questionOf, type Reply } from './questions.js';
import { isBreakdown } from './refusal.js';
import { mcpResult } from './result.js';

/** What a call has been told in its pauses so far. */
interface Told {
  /** For a server that ended the call with its questions, and waits to be called again. */
  round?: Round;
  /** The replies to questions that came in mid-call, by the digest of each question. */
  replies?: [question: string, reply: Reply][];
  /** The id of the last of those, whose call may still be open. */
  open?: string;
  /** Why the call will not go on. */
  refusal?: string;
}

/** The state of a pause. Each form of question has its own way back to the server. */
type Waiting = { told: Told } & (
  | { on: 'sign-in'; need: Need }
  | { on: 'round'; questions: Record<string, Question>; requestState: string | undefined }
  | { on: 'visits'; questions: Question[] }
  | { on: 'open call'; question: Question; id: string }
);

/** A `counted` call has a key or draws units, which a failure gives back. */
type Target = { listed: McpTool; effect: Effect; counted: boolean; args: Record<string, unknown> };

/** A server may end a call with no question, only to be called again. */
const MOST_EMPTY_ROUNDS = 10;
const EMPTY_ROUND_MS = 250;

/** Makes the calls to one server, and pauses those that need a sign-in or the answer to a question. */
export class Caller {
  readonly #access: ServerAccess;
  readonly #parked: ParkedCalls;

  constructor(access: ServerAccess) {
    this.#access = access;
    this.#parked = new ParkedCalls(access.subject);
  }

  async call(target: Target, call: ToolCall): Promise<unknown> {
    const { open: id, ...told }: Told = Object(call.resumed?.value);
    if (told.refusal) throw new Error(told.refusal);
    const reply = told.replies?.at(-1)?.[1];
    const kept = id && reply && call.resumed?.isFirst && (await this.#parked.answer(id, reply, target.effect, call));
    const next = kept || (await this.#begin(target, call, told));
    if ('result' in next) return mcpResult(next.result);
    const message = `${this.#access.subject} has a question in the middle of the call, which may have done part of its work.`;
    throw pause(message, { on: 'open call', ...next, told });
  }

  /** A tool's `waitOut`. */
  async waitOut(state: Json, turn: Turn, key: string, tool: string, database: Database): Promise<Json> {
    const waiting: Waiting = Object(state);
    return toJson({ ...waiting.told, ...(await this.#hear(waiting, turn, key, tool, database)) }) ?? null;
  }

  close(): void {
    this.#parked.close();
  }

  #begin(target: Target, call: ToolCall, told: Told): Promise<Next> {
    const open = new OpenCall((signal, ask) => this.#send(target, call, told, signal, ask));
    return this.#parked.follow(open, call).catch((error) => {
      if (!(error instanceof SignInNeeded)) throw error;
      throw pause(`${error.message} The call did not run.`, { on: 'sign-in', need: error.need, told });
    });
  }

  async #hear(waiting: Waiting, turn: Turn, key: string, tool: string, database: Database): Promise<Told> {
    const { name: server, subject } = this.#access;
    const put = (args: Question, at = 0): Promise<Reply> => putQuestion(turn, `${key}${at}`, { server, tool, args });
    switch (waiting.on) {
      case 'sign-in': {
        const account = this.#access.accountOf(servedBy(turn));
        const answer = account && (await askToSignIn(turn, `${key}0`, { database, account, need: waiting.need, tool }));
        return answer && isRefused(answer)
          ? { refusal: `The user did not sign in to "${server}". The call did not run.` }
          : {};
      }
      case 'round': {
        const replies = Object.entries(waiting.questions).map(async ([name, each], at) => [name, await put(each, at)]);
        const inputResponses = Object.fromEntries(await Promise.all(replies));
        return { round: { inputResponses, requestState: waiting.requestState } };
      }
      case 'visits': {
        const replies = await Promise.all(waiting.questions.map(put));
        if (replies.every(({ action }) => action === 'accept')) return {};
        return {
          refusal: `${subject} needs the user to visit a page first, which the user did not. The call did not run.`,
        };
      }
      case 'open call': {
        const { question, id, told } = waiting;
        return { open: id, replies: [...(told.replies ?? []), [digest(canonical(question)), await put(question)]] };
      }
    }
  }

  #send(target: Target, call: ToolCall, told: Told, signal: AbortSignal, ask: Asker['ask']): Promise<CallToolResult> {
    const { listed, effect, counted, args } = target;
    const step = { idempotencyKey: call.idempotencyKey, signal };
    const unused = [...(told.replies ?? [])];
    let { round } = told;
    return this.#access.use(call, async ({ connection, secrets, refresh }) => {
      const asker: Asker = {
        session: call.turn?.session.uid,
        user: canonical([call.tenant, call.user]),
        async ask(given, withdrawn) {
          const question = redactedData(given, secrets);
          // A call that is made anew asks again what the person has answered.
          const at = unused.findIndex(([asked]) => asked === digest(canonical(question)));
          const reply = at < 0 ? await ask(question, withdrawn) : unused.splice(at, 1)[0]?.[1];
          await refresh?.().catch(() => {});
          return reply ?? { action: 'cancel' };
        },
      };
      for (let rounds = 0; rounds < MOST_EMPTY_ROUNDS; rounds++) {
        const given = await connection.call(listed, effect, args, step, { asker, round }).catch((error) => {
          if (counted && isBreakdown(error))
            throw new PerdureError(
              'outcome_unknown',
              `${this.#access.subject} broke down in the call: ${messageOf(error)}`,
            );
          throw this.#visitsIn(error, told, secrets) ?? error;
        });
        const result = redactedData(given, secrets);
        if (!isInputRequiredResult(result)) return result;
        this.#pauseForRound(result, told);
        round = { requestState: result.requestState };
        await delay(EMPTY_ROUND_MS, null, { signal });
      }
      throw new Error(`${this.#access.subject} put the call off ${MOST_EMPTY_ROUNDS} times, and did not finish it.`);
    });
  }

  /** Returns only if the server asks nothing. */
  #pauseForRound({ inputRequests = {}, requestState }: InputRequiredResult, told: Told): void {
    const { subject } = this.#access;
    const entries = Object.entries(inputRequests).map(([name, request]): [string, Question] => {
      if (request.method === 'elicitation/create') return [name, questionOf(request.params)];
      throw new Error(
        `${subject} asked for ${request.method} before it would finish the call, which is not supported.`,
      );
    });
    if (entries.length === 0) return;
    const questions = Object.fromEntries(entries);
    throw pause(`${subject} has a question before it will finish the call.`, {
      on: 'round',
      questions,
      requestState,
      told,
    });
  }

  /** The error by which a server of 2025 says that it will not take the call until the user has visited its pages. */
  #visitsIn(error: unknown, told: Told, secrets: readonly string[]): Pause | undefined {
    const { options, subject } = this.#access;
    const visits = error instanceof UrlElicitationRequiredError ? error.elicitations : [];
    if (options.elicitation === false || visits.length === 0) return undefined;
    const questions = redactedData(visits.map(questionOf), secrets);
    return pause(`${subject} needs the user to visit a page. The call did not run.`, { on: 'visits', questions, told });
  }
}

function pause(message: string, waiting: Waiting): Pause {
  return new Pause(message, toJson(waiting) ?? null);
}
