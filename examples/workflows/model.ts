import type { ModelSpec } from 'perdure';
import { scriptedModel } from 'perdure/testing';

/** The model that PERDURE_MODEL names, or else a stand-in that answers with `reply`. */
export function modelOr(reply: (input: string) => string): ModelSpec {
  return process.env.PERDURE_MODEL || scriptedModel(({ input }) => reply(input));
}
