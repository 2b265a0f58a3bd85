import { createContext, Script } from 'node:vm';
import { isRecord } from '../kernel/json.js';

/** Runs `work` with a signal that aborts with `outer`, or when the time is up. */
export async function withDeadline<Value>(
  seconds: number,
  outer: AbortSignal | undefined,
  work: (signal: AbortSignal) => Promise<Value>,
): Promise<Value> {
  const deadline = new AbortController();
  const expire = (): void => {
    const cause = new DOMException('Timed out', 'TimeoutError');
    deadline.abort(new Error(`the limit of ${seconds} s was reached`, { cause }));
  };
  const timer = setTimeout(expire, seconds * 1000);
  try {
    return await work(outer ? AbortSignal.any([outer, deadline.signal]) : deadline.signal);
  } finally {
    clearTimeout(timer);
  }
}

// Well inside a lease, which cannot be renewed meanwhile.
const LONGEST_BLOCK_MS = 2000;
const CALL = new Script('work()');
const context = createContext({});

/** Stops synchronous work that outside text could make endless, such as a regular expression, and throws `problem`. */
export function interruptible<Value>(problem: string, work: () => Value): Value {
  context.work = work;
  try {
    return CALL.runInContext(context, { timeout: LONGEST_BLOCK_MS });
  } catch (error) {
    throw isRecord(error) && error.code === 'ERR_SCRIPT_EXECUTION_TIMEOUT' ? new Error(problem) : error;
  } finally {
    context.work = undefined;
  }
}
