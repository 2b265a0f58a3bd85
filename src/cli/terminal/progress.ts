import { ConversationFold } from '../../conversation/fold.js';
import type { CallItem, Change, ReplyItem } from '../../conversation/items.js';
import type { EventData } from '../../conversation/known-event.js';
import { providerUseOf } from '../../conversation/provider-use.js';
import { isLastCall, speaksToUser } from '../../conversation/purpose.js';
import { behindText, sleepName } from '../../conversation/sleep-name.js';
import {
  ChildStarted,
  type Ending,
  type Event,
  MessageDropped,
  SessionHeld,
  TurnCompensating,
  TurnResumed,
  TurnRetried,
  type Usage,
  WaitCompleted,
  WaitStarted,
} from '../../kernel/events.js';
import { addUsage } from '../../kernel/journal.js';
import type { ModelCompletion } from '../../model/events.js';
import { duration, oneLine } from '../text.js';
import type { Screen } from './screen.js';
import { outputText, sourceText, usageText } from './summary.js';

type CallEnd = Pick<EventData['step.completed'], 'result' | 'error' | 'settledBy' | 'reused'>;

/** Shows a session's events as they come. */
export class Progress {
  readonly #screen: Screen;
  readonly #fold = new ConversationFold();
  #usage: Usage;
  /** What is under way, by key. */
  readonly #open = new Map<string, { label: string; since: number }>();
  /** The model call whose text is on the screen. Calls that run beside it are not streamed. */
  #speaker: string | undefined;
  #said = '';
  /** The wait that follows a failed attempt has been announced with the failure. */
  #backingOff = false;

  constructor(screen: Screen, usage: Usage) {
    this.#screen = screen;
    this.#usage = usage;
  }

  /** What is under way, and the running cost. */
  status(): string {
    const doing = [...this.#open.values()].map(({ label, since }) => `${label} ${duration(Date.now() - since)}`);
    return `${doing.join(', ') || 'working'} · ${usageText(this.#usage)}`;
  }

  /** Takes in an event from before this run, so that a call that a crash cut off can be shown by name. */
  recall(event: Event): void {
    const change = this.#fold.apply(event);
    if (change?.kind === 'call_started')
      this.#open.set(change.call.key, { label: nameOf(change.call), since: event.time });
    else if (change?.kind === 'call_completed') this.#open.delete(change.call.key);
  }

  show(event: Event): void {
    this.#usage = addUsage(this.#usage, event.data.usage);
    const change = this.#fold.apply(event);
    if (change) this.#showChange(change, event.time);
    else this.#showAside(event);
  }

  #showChange(change: Change, time: number): void {
    if ('reply' in change) this.#backingOff = change.kind === 'reply_failed' && !change.failure.final;
    if (change.kind === 'input' && !change.input.steered) this.#said = '';
    else if (change.kind === 'reply_started') this.#startReply(change.reply, time);
    else if (change.kind === 'reply_grew' && change.reply.key === this.#speaker) {
      this.#said += change.text;
      this.#screen.stream(change.text);
    } else if (change.kind === 'reply_completed') this.#completeReply(change.reply, change.completion);
    else if (change.kind === 'reply_failed') this.#failReply(change.failure);
    else if (change.kind === 'call_started')
      this.#open.set(change.call.key, { label: nameOf(change.call), since: time });
    else if (change.kind === 'call_failed') this.#showCall(change.call, change.failure, time);
    else if (change.kind === 'call_completed') this.#showCall(change.call, change.outcome, time);
    else if (change.kind === 'turn_ended') this.#endTurn(change.ending);
  }

  /** Tells of what happens around the conversation. */
  #showAside(event: Event): void {
    const screen = this.#screen;
    const aside = (text: string): void => screen.line(screen.paint.dim(oneLine(text)));
    if (TurnResumed.is(event) && event.data.recovered) aside('↻ Carrying on after a crash.');
    else if (TurnRetried.is(event)) aside('↻ Carrying on from where it failed.');
    else if (TurnCompensating.is(event))
      aside(
        `↶ The turn ${event.data.ending.status === 'failed' ? 'failed' : 'was cancelled'}, so its steps are being undone.`,
      );
    else if (SessionHeld.is(event) && event.data.reason === 'unavailable')
      aside(`… Held until it is back. ${event.data.message}`);
    else if (ChildStarted.is(event)) aside(`↳ ${event.data.agent} runs as ${event.data.sessionId}`);
    else if (MessageDropped.is(event))
      aside(event.data.reason ?? `A queued message was dropped: ${oneLine(event.data.input, 60)}`);
    else if (WaitCompleted.is(event)) this.#open.delete(event.data.key);
    else if (WaitStarted.is(event)) {
      const { key, topic, until, behind } = event.data;
      this.#open.set(key, { label: 'waiting', since: event.time });
      const what = topic ? `"${topic}"` : duration((until ?? event.time) - event.time);
      if (behind) aside(`… Waiting for ${oneLine(behindText(behind), 300)}.`);
      else if (sleepName(key) === 'rate limit') aside(`… Waiting for ${what}, to keep to the model's rate limit.`);
      // A wait with neither is a call's pause, whose question is shown instead.
      else if (!this.#backingOff && (topic ?? until) !== undefined) aside(`… Waiting for ${what}.`);
    }
  }

  #endTurn(ending: Ending): void {
    const screen = this.#screen;
    screen.keepText();
    this.#open.clear();
    const output = outputText(ending.output);
    if (screen.mode === 'live' && output.trim() !== this.#said.trim()) screen.stream(output);
    screen.keepText();
  }

  #startReply({ key, purpose }: ReplyItem, time: number): void {
    this.#open.set(key, { label: isLastCall(purpose) ? 'last call' : (purpose ?? 'thinking'), since: time });
    if (this.#speaker && this.#open.has(this.#speaker) && this.#speaker !== key) return;
    this.#speaker = speaksToUser(purpose) ? key : undefined;
    this.#said = '';
  }

  #completeReply({ key, text }: ReplyItem, completion: ModelCompletion): void {
    this.#open.delete(key);
    if (key === this.#speaker) this.#finishText(completion.answer ?? text);
    this.#showProviderUse(completion);
  }

  #failReply({ key, error, final, next, retryInMs }: EventData['model.failed']): void {
    const screen = this.#screen;
    this.#open.delete(key);
    if (key === this.#speaker) {
      screen.discardText();
      this.#said = '';
    }
    const plan = next === 'fallback' ? 'the next model' : `again${retryInMs ? ` in ${duration(retryInMs)}` : ''}`;
    if (!final) screen.line(screen.paint.yellow(`↻ ${oneLine(error.message, 200)} Trying ${plan}.`));
  }

  #finishText(text: string): void {
    const continues = text.startsWith(this.#said);
    if (!continues) this.#screen.discardText();
    this.#screen.stream(continues ? text.slice(this.#said.length) : text);
    this.#screen.keepText();
    this.#said = text;
  }

  #showProviderUse({ content }: ModelCompletion): void {
    const { paint, columns } = this.#screen;
    const { providerCalls = [], sources = [] } = providerUseOf(content);
    for (const { tool, args = '', result, isError } of providerCalls) {
      const name = oneLine(tool, 40);
      const mark = isError ? paint.red('✗') : result === undefined ? paint.dim('…') : paint.green('✓');
      const shown = oneLine(args, Math.max(20, columns - name.length - 30));
      this.#screen.line([mark, paint.bold(name), shown, paint.dim('· run by the provider')].filter(Boolean).join(' '));
      if (result !== undefined) this.#screen.line(paint.dim(`  └ ${oneLine(result, isError ? 300 : columns - 6)}`));
    }
    for (const source of sources) this.#screen.line(paint.dim(`  source: ${sourceText(source)}`));
  }

  /** The line for a call that has ended, or for one of its attempts that has failed. */
  #showCall(call: CallItem, { result, error, settledBy, reused }: CallEnd, time: number): void {
    const { paint, columns } = this.#screen;
    const name = nameOf(call);
    const started = this.#open.get(call.key);
    this.#open.delete(call.key);
    const ended = call.status === 'completed';
    const mark = !ended ? paint.yellow('!') : error?.message ? paint.red('✗') : paint.green('✓');
    let remark = started && ended && duration(time - started.since);
    if (reused) remark = `not run: "${oneLine(reused.key, 60)}" was already done`;
    else if (settledBy) remark = `settled by ${oneLine(settledBy, 30)}`;
    const args = oneLine((started && call.args) ?? '', Math.max(20, columns - name.length - 30));
    this.#screen.line([mark, paint.bold(name), args, remark && paint.dim(`· ${remark}`)].filter(Boolean).join(' '));
    const outcome = oneLine(error?.message ?? result ?? '', error?.message ? 300 : columns - 6);
    if (outcome) this.#screen.line(paint.dim(`  └ ${outcome}`));
  }
}

function nameOf({ ranAs }: CallItem): string {
  return oneLine(ranAs, 40);
}
