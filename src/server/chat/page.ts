// What the two chat protocols ask alike of a page's request.
import { readJson } from '../body.js';
import { HttpError } from '../problem.js';
import type { GuardedCall } from '../route.js';

export const CUT = 'The connection to the server ended before the reply did. Resume the stream to get the rest.';

/**
 * Whether the page has sent `Perdure-Follow: true`. Its stream then stays open while the session waits for someone else,
 * and resuming gives it the latest reply even if that has ended meanwhile.
 */
export function follows({ request }: GuardedCall): boolean {
  return request.headers.get('perdure-follow') === 'true';
}

export async function readChatBody({ request, server, caller }: GuardedCall): Promise<unknown> {
  // A caller who could not be given a stream is refused now, before its message is stored.
  (await server.streams.hold(caller, request)).release();
  return readJson(request, server.core.limits).catch((error) => {
    if (!(error instanceof HttpError)) throw error;
    const advice = 'The server keeps the history, so a page need only send its last message.';
    throw new HttpError(error.status, error.code, `${error.message} ${advice}`);
  });
}
