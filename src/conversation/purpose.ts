import type { StopReason } from '../kernel/events.js';

/**
 * Why a model call was made, if it is not an ordinary step. The model may plan how to correct a failed call
 * (`reflection`), shorten the transcript (`summary`), or judge for a guardrail (`guardrail`).
 */
export type Purpose = 'reflection' | 'summary' | 'guardrail' | LastCall;

/** The model is asked for its best answer at a limit, which the purpose names, as in `last_call:max_steps`. */
type LastCall = `last_call:${StopReason}`;

export function isLastCall(purpose: Purpose | undefined): purpose is LastCall {
  return purpose?.startsWith('last_call:') === true;
}

/** Whether the text of a model call is addressed to the user. The other calls are for the agent's own use. */
export function speaksToUser(purpose: Purpose | undefined): boolean {
  return purpose === undefined || isLastCall(purpose);
}
