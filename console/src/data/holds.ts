import type { SessionState } from 'perdure/client';

type Reason = NonNullable<SessionState['held']>['reason'];

const CAUSES: Record<Reason, string> = {
  code_changed: 'the code changed',
  unknown_agent: 'no worker has the agent',
  unavailable: 'a service is unavailable',
  switched_off: 'it is switched off',
};

/** Why a session is held, as a clause. A reason that this console does not know is shown as it is. */
export function causeOf(reason: unknown): string {
  return Object.entries(CAUSES).find(([known]) => known === reason)?.[1] ?? String(reason);
}
