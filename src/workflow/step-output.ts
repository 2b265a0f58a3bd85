import { never } from '../kernel/clock.js';
import type { Fields } from '../kernel/events.js';
import { SUBKEY } from '../kernel/journal.js';
import { toJson } from '../kernel/json.js';
import type { Outcome } from '../kernel/step.js';
import type { Turn } from '../kernel/turn.js';
import { compileSchema, type Schema, type SchemaLike } from '../tool/schema.js';

const schemas = new WeakMap<object, Schema>();

/**
 * A step's `output`. A new result that does not fit is still recorded, since the step has run, and is marked `unfit`. So
 * a replay can tell a result that no code has accepted from one that only this code refuses.
 */
export class StepOutput {
  readonly #turn: Turn;
  readonly #key: string;
  readonly #schema: Schema;
  #unfit: true | undefined;

  constructor(turn: Turn, key: string, given: SchemaLike) {
    this.#turn = turn;
    this.#key = key;
    this.#schema = schemas.get(given) ?? compileSchema(`Step "${key}"`, given);
    schemas.set(given, this.#schema);
  }

  /** Passes on what the step's function gives, noting whether it fits. */
  async note(running: unknown): Promise<unknown> {
    const result = await running;
    // A check that throws must not pass for a failure of the step.
    const checked = await this.#schema.check(result).catch(() => ({ problem: '' }));
    this.#unfit = 'value' in checked ? undefined : true;
    return result;
  }

  /** The fields to record beside the result. */
  marks(): Fields {
    return { unfit: this.#unfit };
  }

  /** The outcome as the code gets it. If it was other code that accepted the result, the session is held instead. */
  async verify(outcome: Outcome): Promise<Outcome> {
    const key = this.#key;
    if (outcome.error) return outcome;
    const checked = await this.#turn.work(() => this.#schema.check(outcome.result));
    if ('value' in checked) return { ...outcome, result: toJson(checked.value) };
    if (outcome.unfit || outcome.settledBy !== undefined) {
      const message = `The step "${key}" ran, but its result does not fit its "output". ${checked.problem}`;
      return { error: { code: 'check_failed', message, name: 'PerdureError' } };
    }
    const { replay } = this.#turn.parts;
    const waiver = `${key}${SUBKEY}output`;
    if (replay.isExempt(waiver)) return outcome;
    replay.disagree({
      message: `The recorded result of the step "${key}" does not fit this code's "output". ${checked.problem}`,
      keys: [waiver],
    });
    return never();
  }
}
