import { textOf } from '../../conversation/fold.js';
import type { ReplyItem } from '../../conversation/items.js';
import type { EventData } from '../../conversation/known-event.js';
import { providerUseOf } from '../../conversation/provider-use.js';
import type { Shown } from '../../definition/for-users.js';
import { toJson } from '../../kernel/json.js';
import type { Piece, Prose } from './pieces.js';
import type { ReplyCalls } from './reply-calls.js';
import type { ReplyDraft } from './reply-draft.js';

/** What one attempt at a model call has put into the reply. */
type Attempt = { pieces: Piece[]; text?: Prose; reasoning?: Prose };

/** Adds what the model writes to a reply, and takes back what came of an attempt that does not count. */
export class ReplyWords {
  readonly #draft: ReplyDraft;
  readonly #calls: ReplyCalls;
  readonly #shown: Shown | undefined;
  /** By the key of the model call. */
  readonly #streaming = new Map<string, Attempt>();
  #latest: Attempt | undefined;

  constructor(draft: ReplyDraft, calls: ReplyCalls, shown: Shown | undefined) {
    this.#draft = draft;
    this.#calls = calls;
    this.#shown = shown;
  }

  /** The text of the latest model call that was completed. */
  get lastText(): string {
    return this.#latest?.text?.text ?? '';
  }

  start(key: string): void {
    // A fork starts a model call again, with no event to end the first attempt.
    this.fail(key);
    this.#attemptOf(key);
  }

  write(key: string, kind: Prose['kind'], text: string): void {
    if (text === '' || (kind === 'reasoning' && this.#shown?.reasoning === false)) return;
    const attempt = this.#attemptOf(key);
    attempt[kind] ??= this.#add(attempt, { kind, id: this.#draft.newId(), text: '', done: false });
    attempt[kind].text += text;
  }

  draft({ key, text, call, tool = '' }: EventData['model.draft']): void {
    if (call === undefined) this.write(key, 'reasoning', text);
    else this.#attemptOf(key).pieces.push(...this.#calls.draft(`${key}.${call}`, tool, text));
  }

  complete({ key, calls }: ReplyItem, { content }: EventData['model.completed']): void {
    const attempt = this.#attemptOf(key);
    for (const kind of ['reasoning', 'text'] as const) {
      const [whole, streamed] = [textOf(content, kind), attempt[kind]];
      // A hook, or the reading of markup, may have changed more than the space around what was streamed.
      if (streamed && !whole.trimStart().startsWith(streamed.text.trim())) {
        this.#draft.takeBack([streamed]);
        attempt[kind] = undefined;
      }
      const shown = attempt[kind]?.text.trimStart() ?? '';
      this.write(key, kind, whole.trimStart().slice(shown.length));
    }
    const { providerCalls = [], sources = [] } = providerUseOf(content);
    for (const { id, tool, args, result, isError } of providerCalls)
      this.#calls.ranByProvider(id, tool, args, toJson(result), isError);
    for (const { url, title } of sources)
      if (url && /^https?:\/\//i.test(url)) this.#add(attempt, { kind: 'source', id: this.#draft.newId(), url, title });
    for (const call of calls) this.#calls.asked(call);
    this.#close(key, attempt);
    this.#latest = attempt;
  }

  /** What was said stays, as when a person stops the turn. */
  cut(key: string): void {
    const attempt = this.#streaming.get(key);
    if (attempt) this.#close(key, attempt, false);
  }

  cutAll(): void {
    for (const key of this.#streaming.keys()) this.cut(key);
  }

  fail(key: string): void {
    const { pieces = [] } = this.#streaming.get(key) ?? {};
    this.#streaming.delete(key);
    this.#takeBack(pieces);
  }

  /** The model is asked to write its last answer again. */
  reject(): void {
    if (this.#latest?.text) this.#draft.takeBack([this.#latest.text]);
    this.#latest = undefined;
  }

  #close(key: string, attempt: Attempt, completed = true): void {
    this.#streaming.delete(key);
    for (const prose of [attempt.text, attempt.reasoning]) if (prose) prose.done = true;
    if (completed) this.#takeBack(attempt.pieces.filter((piece) => piece.kind === 'call' && piece.state === 'drafted'));
  }

  #takeBack(pieces: readonly Piece[]): void {
    this.#calls.forget(pieces);
    this.#draft.takeBack(pieces);
  }

  /** Model calls that overlap share a step, so that each can still be taken back. */
  #attemptOf(key: string): Attempt {
    const known = this.#streaming.get(key);
    if (known) return known;
    if (this.#streaming.size === 0) this.#draft.beginStep();
    const attempt = { pieces: [] };
    this.#streaming.set(key, attempt);
    return attempt;
  }

  #add<Added extends Piece>(attempt: Attempt, piece: Added): Added {
    attempt.pieces.push(piece);
    return this.#draft.add(piece);
  }
}
