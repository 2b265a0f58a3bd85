import { EXPIRY, type Marks, type Taker, type Verdict } from '../kernel/effects.js';
import {
  type Answer,
  RequestAnswered,
  RequestClosed,
  RequestOpened,
  WaitCompleted,
  WaitStarted,
} from '../kernel/events.js';
import { type Entry, SUBKEY } from '../kernel/journal.js';
import { isRecord, type Json, sameJson } from '../kernel/json.js';
import type { Question } from '../kernel/request.js';
import { userOf } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { aboutCap, aboutOrphan, isSameUser, noBudget, reuse } from './effect-words.js';
import { type Instead, refuse } from './instead.js';

// Calls that hold a budget's last units mostly end within this time. After it, a person is told.
const QUIET_MS = 3000;
// A session that waits is woken when its cause changes. It also looks by itself, since such a wake-up can be missed.
const FIRST_LOOK_MS = 1000;
const LONGEST_LOOK_MS = 60_000;

type Behind = NonNullable<Parameters<typeof WaitStarted>[0]['behind']>;

/** What keeps a call from its reservation: other calls, or something that a person must decide. */
type Obstacle = { cause: string; passes: boolean; outside?: boolean } & ({ behind: Behind } | { question: Question });

/**
 * Gets one call its `once` key and its units, waiting or asking for as long as it must. The store is asked afresh at each
 * look. The log has a round for each wait and each request, so that people see them and their answers last.
 */
export class EffectReservation {
  readonly #turn: Turn;
  readonly #key: string;
  readonly #tool: string;
  readonly #holder: string;
  #round = 1;
  /** The answer to this round's request, once this run of the turn waits for it. */
  #answer: Promise<Answer | undefined> | undefined;
  #granted: Marks | undefined;

  constructor(turn: Turn, key: string, tool: string) {
    this.#turn = turn;
    this.#key = key;
    this.#tool = tool;
    this.#holder = turn.parts.holderOf(key);
  }

  /** Resolves to the call's outcome if it is not to run. With `peek` nothing is taken, and no cap is waited for. */
  async take(marks: Marks, args: Json, how: { peek?: boolean; begun?: boolean } = {}): Promise<Instead | undefined> {
    const turn = this.#turn;
    const { session, number, parts } = turn;
    const call: Taker = {
      sessionId: session.id,
      turn: number,
      key: this.#key,
      tool: this.#tool,
      args: JSON.parse(parts.scrub(JSON.stringify(args))),
      user: userOf(session),
    };
    const { once, spends } = marks;
    const { peek, begun } = how;
    for (;;) {
      const stopped = this.#heedAnswers(marks);
      if (stopped) return stopped;
      const verdict = await parts.takeEffect({ op: 'take', holder: this.#holder, once, spends, call, peek, begun });
      if (verdict.is === 'granted' && !peek) this.#granted = marks;
      const entry = turn.entry(this.#roundKey);
      if (verdict.is === 'again' || entry?.outcome) continue;
      const obstacle = this.#obstacleOf(verdict, marks, call, entry);
      if (entry && !(obstacle && isAbout(entry, obstacle))) await this.#endRound(entry);
      else if (obstacle) await this.#wait(obstacle, entry);
      else if (verdict.is === 'missing') return noBudget(verdict.budget, call);
      else return 'first' in verdict ? reuse(marks, verdict, call) : undefined;
    }
  }

  /** Gives back what was taken for a call that will not run after all, or not yet. No attempt of it may have taken effect. */
  release(): void {
    const granted = this.#granted;
    this.#granted = undefined;
    if (granted) this.#turn.parts.endEffect({ op: 'end', holder: this.#holder, once: granted.once, fate: 'failed' });
  }

  get #roundKey(): string {
    return `${this.#key}${SUBKEY}reserve${this.#round}`;
  }

  /** Goes past the rounds that have ended. To settle a doubt a second time changes nothing, so a resume may. */
  #heedAnswers({ once }: Marks): Instead | undefined {
    for (;;) {
      const { intent, outcome } = this.#turn.entry(this.#roundKey) ?? {};
      if (!outcome) return undefined;
      this.#round += 1;
      this.#answer = undefined;
      if (!intent || !RequestOpened.is(intent) || !RequestAnswered.is(outcome)) continue;
      const { decision, result, by = 'a person', reason } = outcome.data;
      const why = reason ? ` Reason: ${reason}` : '';
      if (decision === 'deny')
        return refuse('budget', `${intent.data.message} It was declined by ${by}, and did not run.${why}`);
      if (intent.data.kind !== 'in_doubt') continue;
      if (by === EXPIRY && decision !== 'done')
        return refuse(
          'in_doubt',
          `The call did not run: an earlier one with the key "${once}" may have, and no one has said.`,
        );
      const { holder, stamp } = intent.data.noted ?? {};
      const ticket = { holder: String(holder), stamp: String(stamp) };
      const fate = decision === 'done' ? 'done' : 'failed';
      this.#turn.parts.endEffect({ op: 'end', ...ticket, once, fate, outcome: { result } });
    }
  }

  #obstacleOf(verdict: Verdict, { once = '' }: Marks, call: Taker, entry: Entry | undefined): Obstacle | undefined {
    if (!('cause' in verdict) || verdict.is === 'done') return undefined;
    const { cause } = verdict;
    const now = this.#turn.now();
    if ('cap' in verdict) {
      const passes = verdict.is === 'contended';
      const quiet = passes && entry?.kind !== 'request' && now - (entry?.intent?.time ?? now) < QUIET_MS;
      const behind = { budget: verdict.cap.budget };
      // The round after a quiet wait for the same budget is its request.
      const waited = this.#turn.entry(`${this.#key}${SUBKEY}reserve${this.#round - 1}`)?.intent?.data.behind;
      return quiet && (entry || !sameJson(waited, behind))
        ? { cause, passes, behind }
        : { cause, passes, question: aboutCap(verdict.cap, call, now) };
    }
    if (verdict.is === 'orphan') return { cause, passes: false, question: aboutOrphan(once, verdict, call) };
    const behind = { once, ...(isSameUser(verdict.first, call) && { sessionId: verdict.first.sessionId }) };
    return { cause, passes: true, outside: verdict.is === 'doubt', behind };
  }

  async #wait(obstacle: Obstacle, entry: Entry | undefined): Promise<void> {
    const turn = this.#turn;
    const key = this.#roundKey;
    if ('question' in obstacle) this.#answer ??= turn.parts.request(key, obstacle.question);
    else if (!entry) turn.record(WaitStarted({ key, behind: obstacle.behind }));
    // Whoever raises a cap answers the requests that are open. This one was not until now, so look once more.
    if ('question' in obstacle && !entry) return;
    const { cause, passes, outside } = obstacle;
    const now = turn.now();
    const waitedMs = now - (entry?.intent?.time ?? now);
    const at = passes ? now + Math.min(Math.max(waitedMs, FIRST_LOOK_MS), LONGEST_LOOK_MS) : undefined;
    await turn.parts.watch(`${key}${SUBKEY}watch`, { on: outside ? 'outside' : 'time', cause, at }, this.#answer);
  }

  /** For a round whose obstacle has gone, or given way to another. */
  async #endRound({ intent }: Entry): Promise<void> {
    const turn = this.#turn;
    const key = this.#roundKey;
    if (!intent || !RequestOpened.is(intent)) return turn.record(WaitCompleted({ key }));
    const { id, kind, args, message } = intent.data;
    if (kind === 'in_doubt') return turn.record(RequestClosed({ key, id, reason: 'The doubt was settled elsewhere.' }));
    // It goes through the inbox, so that a person's denial which is on its way there wins.
    turn.answer(key, { decision: 'retry', by: 'budget', reason: 'It no longer waits for this budget.' });
    this.#answer ??= turn.parts.request(key, { kind, args, message });
    await this.#answer;
  }
}

function isAbout({ intent }: Entry, obstacle: Obstacle): boolean {
  if ('behind' in obstacle) return sameJson(intent?.data.behind, obstacle.behind);
  const { kind, args, more } = obstacle.question;
  if (!intent || !RequestOpened.is(intent) || intent.data.kind !== kind) return false;
  if (kind === 'in_doubt') return sameJson(intent.data.noted, more?.noted);
  return isRecord(args) && isRecord(intent.data.args) && args.budget === intent.data.args.budget;
}
