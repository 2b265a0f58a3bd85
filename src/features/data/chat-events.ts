import { PromptSet } from '../../agent/events.js';
import { inputProblem } from '../../agent/input.js';
import { type Ending, MessageSteered, type NewEvent, TurnEnded, TurnStarted } from '../../kernel/events.js';
import { digest } from '../../kernel/ids.js';
import { noUsage } from '../../kernel/journal.js';
import { type Json, toJson } from '../../kernel/json.js';
import { ModelCompleted } from '../../model/events.js';
import type { CallPart, ReplyPart } from '../../model/types.js';
import { ToolCompleted, ToolStarted } from '../../tool/events.js';
import { invalid } from '../accept.js';
import type { ChatMessage, ChatPart } from './chat-format.js';

type Reply = Extract<ChatMessage, { role: 'assistant' }>;
type Result = Extract<ChatMessage, { role: 'tool' | 'function' }>;

const UNANSWERED: Ending = { status: 'stopped', stopReason: 'interrupted' };
const NO_RESULT = { code: 'interrupted', message: 'The transcript has no result for this call.' };

/** Writes a conversation as the log that the agent loop would have left. */
export class ChatLog {
  readonly events: NewEvent[] = [];
  /** How the latest turn ends, if nothing is added to it. */
  ending: Ending = UNANSWERED;
  steps = 0;
  readonly #model: string;
  #instructions: string | undefined;
  #turn = 0;
  #replied = false;
  #open: (CallPart & { key: string })[] = [];

  constructor(model: string) {
    this.#model = model;
  }

  add(message: ChatMessage, where: string): void {
    if (message.role === 'assistant') this.#addReply(message);
    else if (isResult(message)) this.#addResult(message, where);
    else if (message.role === 'user') this.#addInput(message.content, where);
    else {
      const instructions = [this.#instructions ?? [], textOf(message.content)].flat().join('\n\n');
      this.#instructions = instructions;
      this.events.push(PromptSet({ digest: digest(instructions), instructions, tools: [] }));
    }
  }

  endTurn(): void {
    this.#closeCalls();
    if (this.#turn > 0) this.events.push(TurnEnded({ turn: this.#turn, ...this.ending }));
  }

  #addInput(content: readonly ChatPart[], messageId: string): void {
    const input = content.every(({ type }) => type === 'text') ? textOf(content) : content.map(inputPart);
    const problem = typeof input === 'string' ? undefined : inputProblem(input);
    if (problem) throw invalid(`At ${messageId}: ${problem}`);
    if (this.#turn > 0 && !this.#replied) return void this.events.push(MessageSteered({ input, messageId }));
    this.endTurn();
    this.events.push(TurnStarted({ turn: ++this.#turn, input, messageId }));
    this.ending = UNANSWERED;
    this.#replied = false;
  }

  #addReply({ content, refusal, tool_calls, function_call }: Reply): void {
    this.#closeCalls();
    const key = `m${++this.steps}`;
    const text = textOf(content) + (refusal ?? '');
    const calls: CallPart[] = [];
    for (const call of [...(tool_calls ?? []), ...(function_call ? [{ id: null, function: function_call }] : [])]) {
      // Providers want an id that is unique in its reply.
      const id = call.id && !calls.some((other) => other.id === call.id) ? call.id : `call_${key}_${calls.length}`;
      calls.push({ type: 'call', id, tool: call.function.name, ...argumentsOf(call.function.arguments) });
    }
    const said: ReplyPart[] = text === '' ? [] : [{ type: 'text', text }];
    const usage = { ...noUsage(), steps: 1 };
    const finish = refusal ? 'refusal' : 'stop';
    this.events.push(
      ModelCompleted({ key, attempt: 1, model: this.#model, content: [...said, ...calls], finish, usage }),
    );
    this.#open = calls.map((call, index) => ({ ...call, key: `${key}.${index}` }));
    this.#replied = true;
    this.ending = calls.length > 0 ? UNANSWERED : { status: 'completed', stopReason: 'final_answer', output: text };
  }

  #addResult({ tool_call_id: id, name, content }: Result, where: string): void {
    const minted = ({ id, key }: CallPart & { key: string }): boolean => id === `call_${key.replace('.', '_')}`;
    const call =
      this.#open.find((each) => each.id === id) ??
      this.#open.find((each) => (!id || minted(each)) && (!name || each.tool === name));
    if (!call) throw invalid(`At ${where}: this result answers no open call of the assistant message before it.`);
    this.#open = this.#open.filter((each) => each !== call);
    const { key, tool } = call;
    this.events.push(
      ToolStarted({ key, tool, args: toJson(call.args) ?? null, effect: 'unsafe', attempt: 1 }),
      ToolCompleted({ key, tool, result: textOf(content) }),
    );
  }

  #closeCalls(): void {
    for (const { key, tool } of this.#open) this.events.push(ToolCompleted({ key, tool, error: NO_RESULT }));
    this.#open = [];
  }
}

function isResult(message: ChatMessage): message is Result {
  return message.role === 'tool' || message.role === 'function';
}

function textOf(content: readonly ChatPart[] | null | undefined): string {
  const text = (part: ChatPart): string =>
    part.type === 'text' ? part.text : part.type === 'refusal' ? part.refusal : `[${part.type}]`;
  return (content ?? []).map(text).join('\n');
}

function inputPart(part: ChatPart): Json {
  if (part.type === 'image_url') return { type: 'image', data: part.image_url.url };
  if (part.type === 'input_audio')
    return { type: 'file', data: part.input_audio.data, mediaType: `audio/${part.input_audio.format}` };
  if (part.type === 'file') return { type: 'file', data: part.file.file_data, filename: part.file.filename ?? null };
  return { type: 'text', text: textOf([part]) };
}

function argumentsOf(given: unknown): Pick<CallPart, 'args' | 'problem'> {
  if (typeof given !== 'string') return { args: given ?? {} };
  try {
    return { args: JSON.parse(given.trim() || '{}') };
  } catch {
    return { args: {}, problem: `The arguments are not JSON: ${given}` };
  }
}
