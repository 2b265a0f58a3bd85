import type { IncomingMessage } from 'node:http';

const incomings = new WeakMap<Request, IncomingMessage>();

export function rememberIncoming(request: Request, incoming: IncomingMessage): void {
  incomings.set(request, incoming);
}

/** Node's own request, which holds what the host's middleware found. Undefined unless it came through `nodeHandler`. */
export function incomingOf(request: Request): IncomingMessage | undefined {
  return incomings.get(request);
}
