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
  /** The call has been decided under other code, and only the log says how many that needed. */
  replays?: boolean;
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
    const { approvals = 1, replays, checkEdit } = this.#subject;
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
      const needed = Math.max(this.#opened(this.#round)?.approvals ?? 1, replays ? 1 : approvals);
      const { approvedBy } = this.#next;
      if (answer.by && !hasApproved(approvedBy, answer.by)) approvedBy.push(answer.by);
      if (needed === 1 || approvedBy.length >= needed) return answer;
      // The next person is shown the facts of the edited call.
      if (this.#next !== shown) this.#next.facts = undefined;
    }
  }

  /** Makes `decide` start afresh, under new facts. */
  factsChanged(facts: Facts): void {
    const { args, facts: before } = this.#next;
    const remark = `It was approved, but the facts have changed since. Then: ${quoted(before)}. Now: ${quoted(facts)}.`;
    this.#next = { args, approvedBy: [], facts, factsBefore: before?.shown, remark };
  }

  async #ask(round: number): Promise<Answer | { stop: Stop }> {
    const { question, approvals = 1, factsOf } = this.#subject;
    const next = this.#next;
    if (!this.#opened(round) && !next.facts && factsOf) {
      const facts = await factsOf(next.args, this.#opened(round - 1)?.id);
      if (facts && 'stop' in facts) return facts;
      next.facts = facts;
    }
    const { args, approvedBy, facts, factsBefore, remark } = next;
    const first = this.#opened(1);
    const { message, approver, repeat } = first ?? question;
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
    const opened = this.#opened(round);
    const noted = opened?.noted?.facts;
    this.#next = {
      args: opened ? opened.args : args,
      approvedBy: [...(opened?.approvedBy ?? [])],
      facts: typeof noted === 'string' ? { shown: opened?.facts ?? null, digest: noted } : undefined,
    };
    return answer;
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
  const json = toJson(value) ?? null;
  const shown = clean(json);
  const text = turn.parts.scrub(JSON.stringify(shown));
  return {
    shown: text.length > LARGEST_FACTS_CHARS ? `${text.slice(0, LARGEST_FACTS_CHARS)}…` : JSON.parse(text),
    digest: digest(turn.session.uid, canonical(json)),
  };
}

function quoted(facts: Facts | undefined): string {
  const text = JSON.stringify(facts?.shown ?? null);
  return text.length > QUOTED_CHARS ? `${text.slice(0, QUOTED_CHARS)}…` : text;
}
