import type { TenantScope } from '../operation.js';
import { State } from '../shapes.js';
import type { Creation } from './create.js';
import { findSession } from './find.js';
import { stateFor } from './state.js';

/** What starting or forking gives. Over HTTP the answer is the whole state, and `created` shows in its status. */
export interface Started {
  id: string;
  created?: boolean;
}

export function startedOf({ session, created }: Creation): Started {
  return { id: session.id, created };
}

export const respondStarted = {
  output: State,
  async make(scope: TenantScope, started: Started): Promise<Response> {
    const state = await stateFor(scope, await findSession(scope, started));
    return Response.json(state, { status: started.created ? 201 : 200 });
  },
};
