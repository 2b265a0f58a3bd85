import type { Services } from '../definition/definition.js';
import type { Harness } from '../kernel/harness.js';
import type { Turn } from '../kernel/turn.js';
import { reportingTaint } from '../tool/taint.js';
import type { Parts } from './parts.js';
import { prepareServed } from './serving.js';
import { findUserBudget } from './user-budget.js';

/** The harness for each name that a session may have been started under. */
export function harnessesOf(parts: Parts, services: Services): Map<string, Harness> {
  const { registry } = parts;
  const harnesses = new Map<string, Harness>();
  for (const [name, definition] of registry.all) {
    const harness = definition.harness(services);
    const names = registry.namesOf(name);
    const run: Harness['run'] = async (turn: Turn) => {
      try {
        // The claim knew the session by one name, and so passed over the switches on the others.
        if (names.length > 1) await services.agentFor(turn, name);
        const preparing = prepareServed(parts, turn);
        if (preparing) await preparing;
        const finding = findUserBudget(parts, turn);
        if (finding) await finding;
        return await harness.run(turn);
      } catch (error) {
        return turn.parts.waitOut(error);
      }
    };
    const { fold, replays, takesSignal } = harness;
    const whole = reportingTaint({ name, fold, replays, takesSignal, run });
    for (const each of names) harnesses.set(each, whole);
  }
  return harnesses;
}
