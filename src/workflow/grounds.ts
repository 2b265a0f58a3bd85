import { SUBKEY } from '../kernel/journal.js';
import type { StepsRecheck } from './approve.js';

type Ground = { recheck: StepsRecheck; actedOn: boolean };

/**
 * The approvals with facts on which a workflow's next effects rest. Each stands until an effect that rested on it has ended,
 * since that may itself have changed the facts. A replay is given outcomes in their logged order, so it finds the same ones.
 */
export class Grounds {
  #grounds: readonly Ground[] = [];

  add(recheck: StepsRecheck): void {
    this.#grounds = [...this.#standing(), { recheck, actedOn: false }];
  }

  /** For an item of a map, which rests on these too, but whose own approvals bind no other item. */
  branch(): Grounds {
    const branch = new Grounds();
    branch.#grounds = this.#standing();
    return branch;
  }

  /** Runs an effect. Given a step's key, `recheckOf` makes the gate's check of all the facts that it rests on. */
  act<Result>(effect: (recheckOf?: StepsRecheck) => Promise<Result>): Promise<Result> {
    const grounds = this.#standing();
    if (grounds.length === 0) return effect();
    return effect((step) => recheckAll(step, grounds)).finally(() => {
      for (const ground of grounds) ground.actedOn = true;
    });
  }

  #standing(): Ground[] {
    return this.#grounds.filter(({ actedOn }) => !actedOn);
  }
}

function recheckAll(step: string, grounds: readonly Ground[]): ReturnType<StepsRecheck> {
  const checks = grounds.map(({ recheck }, index) => recheck(`${step}${SUBKEY}facts${index + 1}${SUBKEY}approval`));
  return async (onChange) => {
    for (const check of checks) {
      const found = await check(onChange);
      if (found) return found;
    }
    return undefined;
  };
}
