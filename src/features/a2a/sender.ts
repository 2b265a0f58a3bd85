import type { Ending } from '../../kernel/events.js';
import type { Harness } from '../../kernel/harness.js';
import type { Core } from '../../runtime/core.js';
import { SENDER } from './wake.js';

/** Each turn tells every config what it has yet to hear. */
export function senderHarness(core: Core): Harness {
  return {
    name: SENDER,
    async run(turn): Promise<Ending> {
      const { result, error } = await turn.step(
        'attempt',
        async ({ signal }) => (await import('./deliver.js')).deliverAll(core, turn.session, signal),
        { kind: 'notice', effect: 'idempotent' },
      );
      const message = error?.message ?? (Array.isArray(result) ? result.join(' ') : '');
      if (message === '') return { status: 'completed', stopReason: 'final_answer' };
      return { status: 'failed', stopReason: 'error', error: { code: 'not_delivered', message } };
    },
  };
}
