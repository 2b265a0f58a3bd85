import { createRuntime } from '../../api/create-runtime.js';
import type { Definition } from '../../definition/definition.js';
import { messageOf, type StoredError } from '../../kernel/errors.js';
import { type Event, TurnEnded } from '../../kernel/events.js';
import { ModelCompleted, type ModelCompletion, ModelFailed } from '../../model/events.js';
import { IN_MEMORY } from '../../store/sqlite/database.js';

/** A model on a laptop's processor needs minutes for the long prompt. */
const DEADLINE_SECONDS = 300;
const LONGEST_WAIT_MS = 10_000;

/** What came of one short session. */
export interface Probed {
  events: Event[];
  replies: ModelCompletion[];
  /** A failure that the second attempt got past. */
  stumble?: StoredError;
  /** Why the last model call gave no reply. */
  failure?: StoredError;
  /** The wait that the provider asked for with that failure, if it was too long. */
  refusedWaitMs?: number;
}

/** Runs an agent in a runtime of its own, in memory. It stops at a failure, unless one short wait may get past it. */
export async function probe(definition: Definition, input: string, secrets: readonly string[]): Promise<Probed> {
  const probed: Probed = { events: [], replies: [] };
  const runtime = await createRuntime({ db: IN_MEMORY, agents: [definition], secrets, telemetry: false });
  try {
    const session = await runtime.start(definition, input);
    const signal = AbortSignal.timeout(DEADLINE_SECONDS * 1000);
    for await (const event of session.events({ follow: true, signal })) if (take(probed, event)) return probed;
    return { ...probed, failure: { code: 'timeout', message: `No answer came within ${DEADLINE_SECONDS} s.` } };
  } catch (error) {
    return { ...probed, failure: { code: 'error', message: messageOf(error) } };
  } finally {
    await runtime.close({ graceSeconds: 0 });
  }
}

/** True if there is nothing more to wait for. */
function take(probed: Probed, event: Event): boolean {
  probed.events.push(event);
  if (ModelCompleted.is(event)) probed.replies.push(event.data);
  if (TurnEnded.is(event)) {
    // A turn that fails after a reply fails for what the reply says, which the caller judges.
    if (probed.replies.length === 0) probed.failure = event.data.error ?? { code: 'error', message: 'No reply came.' };
    return true;
  }
  if (!ModelFailed.is(event)) return false;
  const { error, final, retryInMs = 0 } = event.data;
  if (retryInMs > LONGEST_WAIT_MS) probed.refusedWaitMs = retryInMs;
  if (final || probed.stumble || probed.refusedWaitMs) probed.failure = error;
  else probed.stumble = error;
  return probed.failure !== undefined;
}
