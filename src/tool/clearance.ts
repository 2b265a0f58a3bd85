import type { Marks } from '../kernel/effects.js';
import { RequestOpened } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { sameJson } from '../kernel/json.js';
import { TOOL_CAUSE } from '../kernel/store.js';
import type { Turn } from '../kernel/turn.js';
import { type Admitted, admit, approvalKey } from './admit.js';
import type { Call, ToolPolicy } from './call.js';
import { EffectReservation } from './effect.js';
import { forbid, type Instead, refuse } from './instead.js';
import { hasMarks, marksFor } from './marks.js';
import { mayCall, permission } from './policy.js';
import type { Tool } from './tool.js';

/** A call that may begin now, with what has been reserved for it. */
export type Cleared = Admitted & { reserved?: Marks };

/** What must hold at the moment when a call begins, however long ago it was admitted. */
export class Clearance {
  readonly #turn: Turn;
  readonly #policy: ToolPolicy;
  readonly #call: Call;
  readonly #tool: Tool | undefined;
  #reservation: EffectReservation | undefined;

  constructor(turn: Turn, policy: ToolPolicy, call: Call) {
    this.#turn = turn;
    this.#policy = policy;
    this.#call = call;
    this.#tool = call.tools.get(call.name);
  }

  /** Why the call may not run, whatever its arguments. A switch does not stop a call that has an approval to lose. */
  barred(begun: boolean): Instead | undefined {
    const { name, problem, policies = [] } = this.#call;
    if (!mayCall(policies, name)) return forbid('The tool is not allowed.');
    if (problem !== undefined) return refuse('bad_arguments', problem);
    const off = this.#off();
    if (off === undefined || (!begun && this.#restsOnApproval())) return undefined;
    return refuse('tool_off', `An operator has turned "${off}" off, so it did not run.`);
  }

  /** An approval may have taken a week, in which a policy has changed or the tool has been turned off. */
  refusal({ parsed }: Admitted, begun: boolean): Instead | undefined {
    const barred = this.barred(begun);
    if (barred) return barred;
    const { key, policies } = this.#call;
    if (!this.#tool || !policies?.length) return undefined;
    const permitted = permission(this.#turn, policies, key, this.#tool, parsed);
    return permitted && 'denied' in permitted ? forbid(permitted.denied) : undefined;
  }

  /** Before a person is asked: a call whose key is done, or whose amounts are amiss, needs no one. */
  async peek(admitted: Admitted): Promise<Instead | undefined> {
    const marks = await this.#marks(admitted.parsed);
    if (!marks || 'instead' in marks) return marks;
    return this.#reserving().take(marks, admitted.args, { peek: true });
  }

  /** For a call's first attempt. Most calls have nothing to wait for, and get their answer at once. */
  clear(admitted: Admitted): Cleared | Instead | Promise<Cleared | Instead> {
    const plain =
      !this.#turn.parts.approved &&
      !admitted.recheck &&
      this.#off() === undefined &&
      !(this.#tool && hasMarks(this.#turn, this.#tool));
    return plain ? (this.refusal(admitted, false) ?? admitted) : this.#clear(admitted);
  }

  /**
   * For a later attempt. A call may have lost its key while its turn was over, or have begun under code that had none.
   * Its facts are looked at again unless an earlier attempt `mayHaveRun`, and so may be what changed them.
   */
  async clearAgain(begun: Cleared, mayHaveRun: boolean): Promise<Cleared | Instead> {
    const release = (): void => this.#reservation?.release();
    for (let admitted = mayHaveRun ? begun : await this.#withApproval(begun); ; ) {
      if ('instead' in admitted) return admitted;
      const marks = (sameJson(admitted.args, begun.args) && begun.reserved) || (await this.#marks(admitted.parsed));
      if (marks && 'instead' in marks) return marks;
      const instead = marks && (await this.#reserving().take(marks, admitted.args, { begun: true }));
      const verdict = instead ?? (mayHaveRun ? undefined : await admitted.recheck?.(release));
      if (!verdict) return { ...admitted, reserved: marks };
      admitted = verdict;
    }
  }

  /** Whether a person has approved the call on facts that can be looked at again. */
  get restsOnFacts(): boolean {
    const opened = this.#tool?.recheck && this.#turn.entry(approvalKey(this.#call.key))?.intent;
    return opened !== undefined && RequestOpened.is(opened) && opened.data.facts !== undefined;
  }

  /** A call that began before a resume has skipped its admission, so its approval is read from the log now. */
  async #withApproval(begun: Admitted): Promise<Admitted | Instead> {
    const tool = this.#tool;
    return tool && !begun.recheck && this.restsOnFacts ? admit(this.#turn, this.#policy, this.#call, tool) : begun;
  }

  /** Each stage may wait for long, so a call begins only when it has passed them all, with its facts last. */
  async #clear(first: Admitted): Promise<Cleared | Instead> {
    const release = (): void => this.#reservation?.release();
    for (let admitted = first; ; ) {
      if (this.#turn.parts.approved || this.#off() !== undefined) await this.#waitUntilOn();
      const marks = this.refusal(admitted, false) ?? (await this.#marks(admitted.parsed));
      if (marks && 'instead' in marks) return marks;
      const instead = marks && (await this.#reserving().take(marks, admitted.args));
      const verdict = instead ?? (await admitted.recheck?.(release)) ?? this.refusal(admitted, false);
      const { args, parsed, edited, recheck } = admitted;
      if (!verdict && this.#off() === undefined) return { args, parsed, edited, recheck, reserved: marks };
      release();
      if (verdict && 'instead' in verdict) return verdict;
      admitted = verdict ?? admitted;
    }
  }

  async #waitUntilOn(): Promise<void> {
    const { parts } = this.#turn;
    if (this.#off() !== undefined && this.#restsOnApproval()) {
      await parts.persist(() => this.#policy.refreshSwitches());
      const off = this.#off();
      const message = `An operator has turned "${off}" off. An approved call of it will run when it is turned on.`;
      if (off !== undefined) await parts.hold({ reason: 'switched_off', message, cause: TOOL_CAUSE + off });
    }
    for (const name of this.#names()) parts.found(TOOL_CAUSE + name);
  }

  /** Besides its own request, a call may rest on a framework's request about its tool, and a step on its workflow's. */
  #restsOnApproval(): boolean {
    const turn = this.#turn;
    const { key, name, kind } = this.#call;
    if (turn.entry(approvalKey(key))) return true;
    return turn.keys().some((each) => {
      const { intent, outcome } = turn.entry(each) ?? {};
      if (each.includes(SUBKEY) || !intent || !RequestOpened.is(intent)) return false;
      return outcome?.data.decision === 'approve' && (kind === 'step' || intent.data.tool === name);
    });
  }

  #off(): string | undefined {
    return this.#names().find((each) => this.#policy.isOff(this.#turn.session.tenant, each));
  }

  #names(): string[] {
    return [this.#call.name, ...(this.#call.step?.names ?? this.#tool?.aliases ?? [])];
  }

  #marks(parsed: unknown): Promise<Marks | Instead> | undefined {
    const turn = this.#turn;
    const tool = this.#tool;
    return tool && hasMarks(turn, tool) ? turn.work(() => marksFor(turn, this.#call.key, tool, parsed)) : undefined;
  }

  #reserving(): EffectReservation {
    this.#reservation ??= new EffectReservation(this.#turn, this.#call.key, this.#call.name);
    return this.#reservation;
  }
}
