import type { Services } from '../definition/definition.js';
import type { Json } from '../kernel/json.js';
import type { Turn } from '../kernel/turn.js';

interface Sending {
  sessionId: string;
  value: Json;
  /** Makes it a signal. */
  topic: string | undefined;
  afterMs: number | undefined;
}

/** The `send` of a workflow or a harness. To another session it is an effect, which a fork asks about. */
export async function sendOnce(turn: Turn, services: Services, key: string, sending: Sending): Promise<void> {
  const { sessionId, value, topic, afterMs } = sending;
  const { id } = turn.session;
  const args = { to: sessionId, ...(topic !== undefined && { topic }), input: value };
  const deciding = sessionId !== id && services.permitStep(turn, { key, kind: 'send', effect: 'idempotent', args });
  if (deciding) await deciding;
  const at = afterMs === undefined ? undefined : turn.now() + afterMs;
  const body =
    topic === undefined
      ? ({ kind: 'message', input: value, by: id } as const)
      : ({ kind: 'signal', topic, value } as const);
  await turn.send(key, sessionId, body, { at });
}
