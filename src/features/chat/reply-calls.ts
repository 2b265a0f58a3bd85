import type { CallItem } from '../../conversation/items.js';
import type { EventData } from '../../conversation/known-event.js';
import type { Shown } from '../../definition/for-users.js';
import type { Answer, Request } from '../../kernel/events.js';
import { rootKey, SUBKEY } from '../../kernel/journal.js';
import { canonical, isRecord, type Json, toJson } from '../../kernel/json.js';
import { isPagesToAnswer, requestForUser, showsTool } from '../users/shown.js';
import type { Call, Note, Piece } from './pieces.js';
import type { ReplyDraft } from './reply-draft.js';

type Wait = Extract<Note, { name: 'waiting' | 'sign-in' }>;
type Outcome = Pick<EventData['step.completed'], 'result' | 'error' | 'reused'>;

/** Adds calls and requests to a reply, with no more of each than its viewer may see. `shown` is undefined for staff. */
export class ReplyCalls {
  readonly #draft: ReplyDraft;
  readonly #shown: Shown | undefined;
  readonly #byKey = new Map<string, Call>();
  /** Calls that a model has asked for and that no event has named since, with their arguments. */
  readonly #unclaimed = new Map<Call, string>();
  /** What stands for each open request. With `alone`, nothing but the answer will end it. */
  readonly #byRequest = new Map<string, { piece: Call | Wait; alone?: boolean }>();

  constructor(draft: ReplyDraft, shown: Shown | undefined) {
    this.#draft = draft;
    this.#shown = shown;
  }

  /** Gives the piece if it is new. */
  draft(key: string, tool: string, text: string): Call[] {
    const known = this.#byKey.get(key);
    const call = known ?? this.#add(key, tool, 'drafted');
    if (this.#shows(tool)) call.draft += text;
    return known ? [] : [call];
  }

  forget(pieces: readonly Piece[]): void {
    for (const [key, call] of this.#byKey) if (pieces.includes(call)) this.#byKey.delete(key);
  }

  asked({ key, tool, args }: CallItem): void {
    const call = this.#byKey.get(key) ?? this.#add(key, tool, 'open');
    Object.assign(call, { tool, state: 'open', draft: '', input: this.#inputOf(tool, args) });
    this.#unclaimed.set(call, canonical(toJson(args)));
  }

  ranByProvider(id: string, tool: string, args: unknown, result: Json | undefined, failed?: boolean): void {
    const key = `${SUBKEY}${id}`;
    const call =
      this.#byKey.get(key) ?? Object.assign(this.#add(key, tool, 'open'), { input: this.#inputOf(tool, args) });
    if (failed) this.#end(call, { error: { code: 'tool_failed', message: JSON.stringify(result) } });
    else if (result !== undefined) this.#end(call, { result });
  }

  /** A workflow's steps are its author's code, so one shows only if the viewer was asked about it. */
  started({ key, kind, ranAs, args }: CallItem): void {
    const call = kind === 'step' ? this.#byKey.get(key) : this.#claim(key, ranAs, args);
    if (call) call.state = 'open';
    if (call && this.#shows(ranAs)) call.input = args ?? {};
  }

  completed({ key, kind, ranAs, args }: CallItem, outcome: Outcome): void {
    const call = kind === 'step' ? this.#byKey.get(key) : this.#claim(key, ranAs, args);
    if (call) this.#end(call, outcome);
    if (call && outcome.reused) this.#notice('reused', call, 'This had already been done, so it was not done again.');
  }

  /** `key` is that of the request, if it is this session's own. */
  opened(whole: Request, key = ''): void {
    const request = this.#shown ? requestForUser(whole, whole.sessionId, this.#shown) : whole;
    const { id, message } = request;
    const signIn = signInOf(request);
    if (signIn) this.#note(id, { name: 'sign-in', data: { open: true, ...signIn } });
    else if (isPagesToAnswer(whole, this.#shown !== undefined)) this.#ask(request, key, whole.args);
    else {
      const call = this.#byKey.get(rootKey(key));
      if (call) call.request = request;
      this.#note(id, { name: 'waiting', data: { open: true, toolCallId: call?.id, message } });
    }
  }

  #ask(request: Request, key: string, wholeArgs: Json): void {
    const { id, kind, tool, args, message } = request;
    const [, purpose] = key.split(SUBKEY);
    const ofCall = kind === 'approval' ? purpose === 'approval' : purpose === 'wait';
    const call = ofCall ? this.#claim(rootKey(key), tool ?? kind, wholeArgs) : this.#alone(request);
    const byPage = kind === 'question';
    const input =
      ofCall || kind === 'approval' || request.client ? (args ?? {}) : { ...Object(args), question: message };
    Object.assign(call, { state: byPage ? 'result' : 'approval', request, input, byPage });
    this.#byRequest.set(id, { piece: call, alone: !ofCall });
    if (request.factsBefore !== undefined) this.#notice('changed', call, message);
  }

  /** Without `answer`, the request was closed. False if it is not one of this reply's. */
  settled(id: string, answer?: Answer): boolean {
    const { piece, alone } = this.#byRequest.get(id) ?? {};
    if (!piece) return false;
    this.#byRequest.delete(id);
    if (piece.kind === 'note') piece.data = { ...piece.data, open: false };
    else if (!alone) piece.state = 'open';
    else if (!answer) Object.assign(piece, { state: 'failed', error: 'It was closed with no answer.' });
    else if (answer.decision === 'deny') piece.state = 'denied';
    else Object.assign(piece, { state: 'done', output: toJson(answer.value) ?? null });
    return true;
  }

  /** A fork forgets what was being asked, and asks again under new ids. */
  closeRequests(): void {
    for (const id of this.#byRequest.keys()) this.settled(id);
  }

  /** Another framework may act on a call with no event of ours, as on a handoff. */
  endTurn(completed: boolean): void {
    for (const call of this.#byKey.values()) {
      if (call.state !== 'drafted' && call.state !== 'open') continue;
      Object.assign(
        call,
        completed ? { state: 'done', output: null } : { state: 'failed', error: 'It did not finish.' },
      );
    }
  }

  #end(call: Call, { result = null, error }: Outcome): void {
    const shows = call.byPage || this.#shows(call.tool);
    if (!error) Object.assign(call, { state: 'done', output: shows ? result : null });
    else if (error.code === 'denied') call.state = 'denied';
    else Object.assign(call, { state: 'failed', error: shows ? error.message : 'The call failed.' });
  }

  /** Another framework runs a model's call under a key of its own, so that is matched by its tool and arguments. */
  #claim(key: string, tool: string, args: unknown): Call {
    const alike = this.#byKey.has(key) ? [] : [...this.#unclaimed].filter(([each]) => each.tool === tool);
    const [asked] = alike.find(([, given]) => given === canonical(toJson(args))) ?? alike[0] ?? [];
    const call = this.#byKey.get(key) ?? asked ?? this.#add(key, tool, 'open');
    this.#byKey.set(key, call);
    this.#unclaimed.delete(call);
    return call;
  }

  /** The AI SDK sends answers once each call of the last step has one, so the call that is still running is left behind. */
  #alone({ kind, tool, client }: Request): Call {
    const last = this.#draft.reply.pieces.at(-1);
    if (![...this.#byRequest.values()].some(({ piece, alone }) => alone && piece === last)) this.#draft.beginStep();
    const name = kind === 'approval' || client ? (tool ?? kind) : 'question';
    return this.#add(undefined, name, 'open');
  }

  #add(key: string | undefined, tool: string, state: Call['state']): Call {
    const call = this.#draft.add<Call>({ kind: 'call', id: this.#draft.newId(), tool, state, draft: '', input: {} });
    if (key !== undefined) this.#byKey.set(key, call);
    return call;
  }

  #note(requestId: string, note: Pick<Wait, 'name' | 'data'>): void {
    const piece = this.#draft.add({ kind: 'note', id: this.#draft.newId(), ...note } as Wait);
    this.#byRequest.set(requestId, { piece });
  }

  #notice(about: 'reused' | 'changed', { id: toolCallId }: Call, message: string): void {
    this.#draft.add({ kind: 'note', id: this.#draft.newId(), name: 'notice', data: { about, toolCallId, message } });
  }

  #inputOf(tool: string, args: unknown): unknown {
    return this.#shows(tool) ? (args ?? {}) : {};
  }

  #shows(tool: string): boolean {
    return !this.#shown || showsTool(this.#shown, tool);
  }
}

/** Any other question's arguments have a `question`, or are a client tool's. A model writes those, and may name any link. */
function signInOf({ kind, args, client }: Request): { url: string; server: string } | undefined {
  if (kind !== 'question' || client || !isRecord(args) || 'question' in args || !isRecord(args.signIn))
    return undefined;
  return { url: String(args.signIn.url), server: String(args.signIn.server) };
}
