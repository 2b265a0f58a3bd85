import { isPerdureError, messageOf, reviveError, type StoredError, storeWith } from '../kernel/errors.js';
import { describeThrown, type ErrorClass, reviveThrown, type Thrown } from './thrown.js';

const MOST_CAUSES = 8;

/** Ties the failures of one turn's calls to the errors that the framework's own code threw, in both directions. */
export class Failures {
  /** By key: what this worker itself saw thrown. */
  readonly #live = new Map<string, Error>();
  readonly #stored = new WeakMap<object, { key: string; error: StoredError }>();
  /** The errors of model calls that were handed back to the framework. */
  readonly #handed = new WeakMap<Error, StoredError>();

  async watch<Result>(key: string, run: () => Result | PromiseLike<Result>): Promise<Result> {
    this.#live.delete(key);
    try {
      return await run();
    } catch (error) {
      if (error instanceof Error) {
        this.#live.set(key, error);
        storeWith(error, describeThrown(error));
      }
      throw error;
    }
  }

  /** `failure` is what the adapter is given for the call. */
  note<Failure extends object>(failure: Failure, key: string, error: StoredError): Failure {
    this.#stored.set(failure, { key, error });
    return failure;
  }

  thrownBy(failure: unknown, classes: readonly ErrorClass[]): Error | undefined {
    const noted = this.#stored.get(Object(failure));
    if (!noted) return undefined;
    const { key, error } = noted;
    const thrown = error.thrown as Thrown | undefined;
    const live = this.#live.get(key);
    const ofModel = failure instanceof Error;
    // A tool's message may have been redacted, and the model must not read more than the log has.
    const intact = ofModel ? thrown !== undefined : live && messageOf(live) === error.message;
    const original = (intact && live) || (thrown && reviveThrown(thrown, error.message, classes));
    if (original && ofModel) this.#handed.set(original, error);
    return original;
  }

  /** A model's error that the framework only passed on fails the turn in the gate's words, which say what to do. */
  explain(error: unknown): unknown {
    if (isPerdureError(error)) return error;
    let cause = error;
    for (let depth = 0; cause instanceof Error && depth < MOST_CAUSES; depth++) {
      const stored = this.#handed.get(cause);
      if (stored) return messageOf(error) === messageOf(cause) ? reviveError(stored) : error;
      cause = cause.cause;
    }
    return error;
  }
}
