import { AsyncLocalStorage } from 'node:async_hooks';
import type { StepCall } from '../kernel/step.js';

/** The tool that is running, if another library calls it and so cannot hand it the call. */
export const enclosing = new AsyncLocalStorage<{ turn: object; key: string; call: StepCall }>();

/** Inside a framework's or the AI SDK's tool: the call's idempotency key and signal, and whom it serves. Elsewhere undefined. */
export function currentCall(): StepCall | undefined {
  return enclosing.getStore()?.call;
}
