import { scopeOf } from '../../.cache/modules/memory/rows.js';

/** What the shortlist costs: the mean share of the exact search's nearest `top` that a search for `limit` finds. */
export async function overlapWithExact(runtime, scope, questions, limit, top) {
  let sum = 0;
  for (const question of questions) {
    const nearest = async (exact) => [
      ...(await runtime.core.memories.nearest(scopeOf('default', scope), question, limit, exact)).keys(),
    ];
    const [wanted, found] = [(await nearest(true)).slice(0, top), await nearest(false)];
    sum += wanted.filter((number) => found.includes(number)).length / wanted.length;
  }
  return (sum / questions.length).toFixed(3);
}
