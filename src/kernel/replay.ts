import { never, pause } from './clock.js';
import { PatchCompleted, ReplayClaimed, RequestOpened, WaitStarted } from './events.js';
import { type Entry, rootKey, SUBKEY } from './journal.js';
import { StoredKeys, scrubText } from './keys.js';
import type { Scope } from './scope.js';

/** What the code asks for under a key. */
export interface Verb {
  key: string;
  /** `step`, `tool`, `model`, `send`, `child`, `sleep`, `receive`, or a request's kind. */
  kind: string;
  /** It neither changes the world nor takes anything from it: a sleep, a model call or a `read`. */
  harmless?: boolean;
  /** The keys that it had in earlier code. */
  was?: readonly string[];
  /** Throws if it cannot start. That leaves no record, so a replay must meet the same error, and not be stalled. */
  check?(): void;
}

/** How the code and the log disagree. Approving the new code exempts `keys` from the check. */
export interface Mismatch {
  message: string;
  keys: string[];
}

/** What the log holds for a key. */
interface Recorded {
  key: string;
  /** Unknown if the log has only the approval that comes before the call. */
  kind: string | undefined;
  seq: number;
  /** Code that leaves it out may repeat an effect, pass over a person's decision or lose a signal. */
  binding: boolean;
}

// Code may await something that is no verb, such as an import, on its way to a recorded key.
const GRACE_MS = 200;
// In a rehearsal that nothing else has stopped, it is given this many in a row.
const MOST_GRACES = 25;
const WAITS = ['sleep', 'receive', 'approval', 'question'];
const MOST_NAMED = 3;

/**
 * Checks one run of a turn against the turn's log. Each verb claims what is recorded under its key. While a binding
 * record is unclaimed, a strand that is about to start an effect or to end the turn is stalled. If no strand can get any
 * further and one is still stalled, the code and the log disagree.
 */
export class Replay {
  /** Every binding record must be claimed. Otherwise only kinds are checked. */
  strict = false;
  readonly keys: StoredKeys;
  readonly #scope: Scope;
  readonly #recorded: ReadonlyMap<string, Recorded>;
  readonly #unclaimed: Map<string, Recorded>;
  readonly #entered = new Map<string, string>();
  readonly #patches = new Map<string, boolean>();
  /** The keys of binding records that are neither claimed nor exempt, oldest first. */
  readonly #owed = new Set<string>();
  readonly #lastBindingSeq: number;
  #stalled: { doing: string; resume(): void }[] = [];
  /** In a rehearsal for undoing: the unfinished reads and sleeps, which may lie on the way to recorded steps. */
  readonly #detours: (() => void)[] = [];
  #mismatch: Mismatch | undefined;
  /** The first new thing that a rehearsal could not see past. */
  #unseen: string | undefined;
  /** Some strand has ended, or waits for a verb. Until then the code can only be awaiting something of its own. */
  #blocked = false;
  #gracedAt = -1;
  #graces = 0;
  #prefixes: Set<string> | undefined;

  constructor(scope: Scope, replays: boolean) {
    const { entries, open } = scope.writer.journal;
    const records = replays ? recordsOf(entries) : [];
    const binding = records.filter((record) => record.binding && !open?.exempt?.includes(record.key));
    this.#scope = scope;
    this.#recorded = new Map(records.map((record) => [record.key, record]));
    this.#unclaimed = new Map(this.#recorded);
    for (const { key } of binding) this.#owed.add(key);
    // An exemption has let the turn go on in another order than the one in which it began.
    this.#lastBindingSeq = open?.exempt ? Number.POSITIVE_INFINITY : (binding.at(-1)?.seq ?? 0);
    this.keys = new StoredKeys(scope.environment, entries, (key) => entries.has(key) || this.#recorded.has(key));
  }

  /** Nothing found so far speaks against the code, and nothing is left that could. */
  get agrees(): boolean {
    return !this.#mismatch && !this.#owes;
  }

  get hasRecords(): boolean {
    return this.#recorded.size > 0;
  }

  /** Whether the log had, when this run began, a key that starts with `prefix` and a slash. */
  hasRecordsUnder(prefix: string): boolean {
    this.#prefixes ??= new Set(
      [...this.#recorded.keys()].flatMap((key) => [...key.matchAll(/\//g)].map(({ index }) => key.slice(0, index))),
    );
    return this.#prefixes.has(scrubText(this.#scope.environment, prefix));
  }

  /** Claims what the log holds for `verb`, and calls `run` with its stored key as soon as it may go on. */
  enter<Result>(verb: Verb, run: (key: string) => Promise<Result>): Promise<Result> {
    const key = this.#claim(verb);
    if (this.#mismatch) return never();
    const record = this.#recorded.get(key);
    if (!record) verb.check?.();
    this.#blocked ||= !this.#scope.entry(key)?.outcome;
    const doing = (): string => `${record ? 'reaches' : 'starts'} the ${verb.kind} "${key}"`;
    if (!record && this.#scope.passive) this.#unseen ??= doing();
    if (this.#scope.undoing && verb.harmless && !this.#scope.entry(key)?.outcome) return this.#detour(verb, key, run);
    // The turn stands at its last wait, so all that is binding was done before it.
    // A call that has only waited or asked so far has yet to start.
    const mayStall = record?.kind ? WAITS.includes(verb.kind) && record.seq >= this.#lastBindingSeq : !verb.harmless;
    return mayStall && this.#owes ? this.#stall(doing()).then(() => run(key)) : run(key);
  }

  /** Resolves when the turn may end. Undefined if it may now. */
  beforeEnd(doing: string): Promise<void> | undefined {
    this.#blocked = true;
    if (this.#mismatch) return never();
    return this.#owes ? this.#stall(doing) : undefined;
  }

  /** False if the turn had gone past this point before the code had the patch. */
  patched(id: string): boolean {
    const scope = this.#scope;
    const known = this.#patches.get(id);
    if (known !== undefined) return known;
    const key = this.keys.storedAs(`${SUBKEY}patch:${id}`);
    const recorded = scope.entry(key) !== undefined;
    const patched = recorded || this.#ahead() === undefined;
    // False needs no record: every replay finds the same later entries.
    if (patched && !recorded) scope.append(PatchCompleted({ key, id }));
    this.#patches.set(id, patched);
    return patched;
  }

  isExempt(key: string): boolean {
    return this.#scope.writer.journal.open?.exempt?.includes(key) === true;
  }

  /** Starts nothing more. The session is held once the calls under way have finished. */
  disagree(mismatch: Mismatch): void {
    this.#mismatch ??= mismatch;
    this.#scope.strands.halt();
  }

  /** Call it when the strands are idle. True if they get a moment more, after which they will be idle again. */
  givesGrace(): boolean {
    const { strands, environment, passive } = this.#scope;
    if (this.#owes && this.#detours.length > 0 && !strands.halted) {
      for (const take of this.#detours.splice(0)) take();
      strands.poke();
      return true;
    }
    const unsure = passive ? this.#unclaimed.size > 0 : this.#stalled.length > 0;
    this.#graces = this.#gracedAt === this.#entered.size ? this.#graces + 1 : 1;
    const most = this.#blocked || this.#stalled.length > 0 ? 1 : MOST_GRACES;
    if (!unsure || strands.halted || this.#graces > most) return false;
    this.#gracedAt = this.#entered.size;
    void strands.work(() => pause(environment.clock, GRACE_MS));
    return true;
  }

  /** How the code disagrees with the log, if it does. Ask only when the strands are idle. */
  mismatch(): Mismatch | undefined {
    const [stalled] = this.#stalled;
    if (this.#mismatch || !stalled) return this.#mismatch;
    const message = `This code ${stalled.doing} without having reached ${this.#listOwed()} in the log.`;
    return { message, keys: [...this.#owed] };
  }

  /** After a rehearsal with no mismatch: the binding records that it did not reach, if any. */
  unreached(): Mismatch | undefined {
    if (!this.#owes) return undefined;
    const doing = this.#unseen ? `${this.#unseen}, which cannot be run here,` : 'stops';
    return { message: `This code ${doing} before it reaches ${this.#listOwed()} in the log.`, keys: [...this.#owed] };
  }

  /** After a rehearsal with no mismatch: why it cannot vouch for the code, if it cannot. */
  undecided(): string | undefined {
    const ahead = this.strict && this.#unseen ? this.#ahead() : undefined;
    const hidden =
      ahead && `This code ${this.#unseen}, which cannot be run here, before it reaches ${nameOf(ahead)} in the log.`;
    return this.unreached()?.message ?? hidden;
  }

  get #owes(): boolean {
    return this.strict && this.#owed.size > 0;
  }

  /** An unclaimed record from after the outcomes that the code has been given so far. */
  #ahead(): Recorded | undefined {
    const { position } = this.#scope.strands;
    return [...this.#unclaimed.values()].find(({ seq }) => seq > position);
  }

  #claim(verb: Verb): string {
    let key = this.keys.storedAs(verb.key);
    if (verb.was && !this.#recorded.has(key))
      key = verb.was.map((old) => this.keys.storedAs(old)).find((old) => this.#recorded.has(old)) ?? key;
    const record = this.#recorded.get(key);
    const claimant = this.#entered.get(key);
    // The verb itself refuses a key that is used twice.
    if (claimant === verb.key) return key;
    if (record && (claimant !== undefined || (record.kind ?? verb.kind) !== verb.kind)) {
      if (this.isExempt(key + SUBKEY + verb.kind))
        return this.#claim({ ...verb, key: `${verb.key}~${verb.kind}`, was: undefined });
      const also = claimant === undefined ? '' : `, and for "${claimant}" too`;
      const message = `The log has ${nameOf(record)}, but this code uses that key for the ${verb.kind} "${verb.key}"${also}.`;
      this.disagree({ message, keys: [key, key + SUBKEY + verb.kind] });
      return key;
    }
    this.#entered.set(key, verb.key);
    if (!record) return key;
    this.#unclaimed.delete(key);
    if (this.#owed.delete(key) && this.#owed.size === 0) for (const { resume } of this.#stalled.splice(0)) resume();
    if (this.isExempt(key)) this.#scope.append(ReplayClaimed({ step: key }));
    return key;
  }

  /** Only if there is no other way on, a read runs and a sleep is skipped. */
  async #detour<Result>({ kind }: Verb, key: string, run: (key: string) => Promise<Result>): Promise<Result> {
    await new Promise<void>((take) => this.#detours.push(take));
    if (kind === 'sleep') return undefined as Result;
    this.#scope.letRead(key);
    return run(key);
  }

  #stall(doing: string): Promise<void> {
    const { strands } = this.#scope;
    return new Promise((resolve) => {
      const carryOn = strands.stall();
      const resume = (): void => {
        carryOn();
        resolve();
      };
      this.#stalled.push({ doing, resume });
    });
  }

  #listOwed(): string {
    const named = [...this.#owed].slice(0, MOST_NAMED).flatMap((key) => this.#recorded.get(key) ?? []);
    const more = this.#owed.size - named.length;
    return new Intl.ListFormat('en').format([...named.map(nameOf), ...(more > 0 ? [`${more} more`] : [])]);
  }
}

function nameOf({ kind = 'call', key }: Recorded): string {
  return `the ${kind} "${key}"`;
}

/** One record for each key that the code itself must ask for, oldest first. */
function recordsOf(entries: ReadonlyMap<string, Entry>): Recorded[] {
  const records = new Map<string, Recorded>();
  for (const [key, entry] of entries) {
    const root = rootKey(key);
    const seq = (entry.intent ?? entry.outcome)?.seq ?? 0;
    if (root === '' || isInsideCall(root, seq, entries)) continue;
    if (root === key) records.set(key, { key, kind: kindOf(entry), seq, binding: isBinding(entry) });
    else if (!entries.has(root)) records.set(root, { key: root, kind: undefined, seq, binding: isBinding(entry) });
  }
  return [...records.values()].sort((a, b) => a.seq - b.seq);
}

/** A replay skips the function of a call that has begun, and with it the calls that were made inside. */
function isInsideCall(key: string, seq: number, entries: ReadonlyMap<string, Entry>): boolean {
  for (let end = key.indexOf('/'); end > 0; end = key.indexOf('/', end + 1)) {
    const outer = entries.get(key.slice(0, end));
    if (outer?.intent?.data.effect === undefined) continue;
    const begun = outer.attempts > 1 || outer.intent.seq < seq;
    if (begun && (!outer.outcome || seq < outer.outcome.seq)) return true;
  }
  return false;
}

function kindOf({ kind, intent }: Entry): string {
  if (intent && WaitStarted.is(intent)) return intent.data.topic === undefined ? 'sleep' : 'receive';
  return intent && RequestOpened.is(intent) ? intent.data.kind : kind;
}

function isBinding({ kind, intent, outcome }: Entry): boolean {
  if (kind === 'wait') return outcome?.data.value !== undefined;
  if (kind === 'request' || kind === 'child') return true;
  return intent?.data.effect !== undefined && intent.data.effect !== 'read';
}
