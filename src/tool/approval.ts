import { type Answer, RequestOpened } from '../kernel/events.js';
import { digest } from '../kernel/ids.js';
import { SUBKEY } from '../kernel/journal.js';
import { canonical, type Json, sameJson, toJson } from '../kernel/json.js';
import type { Question } from '../kernel/request.js';
import type { Turn } from '../kernel/turn.js';

/** What `recheck` gave. `shown` may be redacted or cut, so it is `digest` that tells whether they have changed. */
export type Facts = { shown: Json; digest: string };

/** What is to be approved. `Stop` is whatever ends the call before that is decided. */
export interface Approvable<Stop> {
  /** The key of the first request. */
  key: string;
  question: Pick<Question, 'tool' | 'args' | 'message' | 'approver' | 'repeat' | 'expiry' | 'schema'>;
  /** How many different people must approve. */
  approvals?: number;
  /** Whether it must have more approvals than its request asked for. By default it must, if today's code needs more. */
  mayNeedMore?(): boolean;
  /** For a request that is about to open. `after` is the id of the one before. */
  factsOf?(args: Json, after: string | undefined): Promise<Facts | { stop: Stop } | undefined>;
  /** Gives the arguments that an edit comes to. With a `problem`, the request is opened again. */
  checkEdit?(edit: Json, shown: Json, round: number): Promise<{ args: Json } | { problem: string } | { stop: Stop }>;
}

/** What one request asks. */
type Round = { args: Json; approvedBy: string[]; facts?: Facts; factsBefore?: Json; remark?: string };

const LARGEST_FACTS_CHARS = 20_000;
const QUOTED_CHARS = 500;

/**
 * One approval, which may take several requests: one for each approver, and more after a bad edit or a change of facts.
 * Each request says all that was known when it opened, so a resume goes straight to the last one in the log.
 */
export class Approval<Stop> {
  readonly #turn: Turn;
  readonly #subject: Approvable<Stop>;
  #round = 0;
  #next: Round;

  constructor(turn: Turn, subject: Approvable<Stop>) {
    this.#turn = turn;
    this.#subject = subject;
    this.#next = { args: subject.question.args, approvedBy: [] };
  }

  /** As the last person to answer saw them, or edited them. */
  get args(): Json {
    return this.#next.args;
  }

  /** Set if the approval rests on facts. */
  get facts(): Facts | undefined {
    return this.#next.facts;
  }

  /** The id of the request that was last answered. */
  get requestId(): string | undefined {
    return this.#opened(this.#round)?.id;
  }

  /** Asks until someone denies it or enough people have approved it, and resolves to the last answer. */
  async decide(): Promise<Answer | { stop: Stop }> {
    const { approvals = 1, mayNeedMore, checkEdit, factsOf } = this.#subject;
    for (;;) {
      const answer = await this.#ask(++this.#round);
      if ('stop' in answer) return answer;
      if (this.#opened(this.#round + 1)) continue;
      if (answer.decision !== 'approve') return answer;
      const shown = this.#next;
      const edit = toJson(answer.args);
      if (edit !== undefined && !sameJson(edit, shown.args)) {
        const checked = (await checkEdit?.(edit, shown.args, this.#round)) ?? { args: edit };
        if ('stop' in checked) return checked;
        if ('problem' in checked) {
          shown.remark = `The edit that ${answer.by ?? 'a person'} made was not used. ${checked.problem}`;
          continue;
        }
        // Those who approved before did not see these arguments.
        this.#next = { args: checked.args, approvedBy: [], facts: shown.facts };
      }
      const asked = this.#opened(this.#round)?.approvals ?? 1;
      const needed = approvals > asked && (mayNeedMore?.() ?? true) ? approvals : asked;
      const { approvedBy } = this.#next;
      if (answer.by && !hasApproved(approvedBy, answer.by)) approvedBy.push(answer.by);
      if (needed === 1 || approvedBy.length >= needed) return answer;
      // The next person must not take an approval of other facts for one of these.
      const now = shown.facts && (await factsOf?.(this.#next.args, this.requestId));
      if (now && 'stop' in now) return now;
      if (now && now.digest !== shown.facts?.digest) this.factsChanged(now);
    }
  }

  /** Makes `decide` start afresh, under new facts. */
  factsChanged(facts: Facts, before: Facts | undefined = this.facts): void {
    const { args } = this.#next;
    const hidden = quoted(before) === quoted(facts) ? ' What differs is redacted or cut here.' : '';
    const remark = `It was approved, but the facts have changed since. Then: ${quoted(before)}. Now: ${quoted(facts)}.${hidden}`;
    this.#next = { args, approvedBy: [], facts, factsBefore: before?.shown, remark };
  }

  async #ask(round: number): Promise<Answer | { stop: Stop }> {
    const { question, approvals = 1, factsOf } = this.#subject;
    // A request that was closed unanswered is opened again as it was.
    const next = { ...this.#next, ...this.#shown(round) };
    if (!this.#opened(round) && !next.facts && factsOf) {
      const facts = await factsOf(next.args, this.#opened(round - 1)?.id);
      if (facts && 'stop' in facts) return facts;
      next.facts = facts;
    }
    const { args, approvedBy, facts, factsBefore, remark } = next;
    const first = this.#opened(1);
    const { message } = question;
    const { approver, repeat } = first ?? question;
    const needed = Math.max(approvals, first?.approvals ?? 1);
    const sofar =
      approvedBy.length > 0 &&
      `${new Intl.ListFormat('en').format(approvedBy)} approved it, and it needs ${needed} people.`;
    const answer = await this.#turn.ask(this.#keyOf(round), {
      ...question,
      kind: 'approval',
      args,
      message: [message, remark, sofar].filter(Boolean).join(' '),
      // A user counts as one of the people, and no more.
      approver: approvedBy.length === 0 ? approver : undefined,
      repeat,
      more: {
        ...(needed > 1 && { approvals: needed, approvedBy: [...approvedBy] }),
        ...(facts && { facts: facts.shown, noted: { facts: facts.digest } }),
        ...(factsBefore !== undefined && { factsBefore }),
      },
    });
    this.#next = this.#shown(round) ?? next;
    return answer;
  }

  /** What a request in the log has asked. */
  #shown(round: number): Round | undefined {
    const opened = this.#opened(round);
    if (!opened) return undefined;
    const { args, approvedBy = [], facts = null, noted } = opened;
    const digest = noted?.facts;
    return {
      args,
      approvedBy: [...approvedBy],
      facts: typeof digest === 'string' ? { shown: facts, digest } : undefined,
    };
  }

  #opened(round: number): Parameters<typeof RequestOpened>[0] | undefined {
    const intent = this.#turn.entry(this.#keyOf(round))?.intent;
    return intent && RequestOpened.is(intent) ? intent.data : undefined;
  }

  /** A retry of the turn keeps the approvals whose keys end like this. */
  #keyOf(round: number): string {
    const { key } = this.#subject;
    return round === 1 ? key : `${key}${SUBKEY}${round}${SUBKEY}approval`;
  }
}

/** People give their own names where there are no keys, so case and spacing do not make another person. */
export function hasApproved(approvedBy: readonly string[], name: string): boolean {
  const plain = (text: string): string => text.normalize('NFKC').trim().toLowerCase();
  return approvedBy.some((each) => plain(each) === plain(name));
}

/** `clean` removes what must not be logged. */
export function factsFrom(turn: Turn, value: unknown, clean: (json: Json) => Json = (json) => json): Facts {
  const json = toJson(value);
  if (json === undefined) throw new Error('It gave nothing. Return the facts, or null if there are none.');
  refuseOpaque(value);
  const shown = clean(json);
  const text = turn.parts.scrub(JSON.stringify(shown));
  return {
    shown: text.length > LARGEST_FACTS_CHARS ? `${text.slice(0, LARGEST_FACTS_CHARS)}…` : JSON.parse(text),
    digest: digest(turn.session.uid, canonical(json)),
  };
}

/** As JSON these are all the same empty object, so no change would ever show. */
function refuseOpaque(value: unknown): void {
  if (typeof value !== 'object' || value === null || 'toJSON' in value) return;
  if (value instanceof Promise) throw new Error('Its facts hold a promise. Await it.');
  if (value instanceof Response) throw new Error('Its facts hold a Response. Return what the body says.');
  if (!ArrayBuffer.isView(value)) for (const inner of Object.values(value)) refuseOpaque(inner);
}

function quoted(facts: Facts | undefined): string {
  const text = JSON.stringify(facts?.shown ?? null);
  return text.length > QUOTED_CHARS ? `${text.slice(0, QUOTED_CHARS)}…` : text;
}
