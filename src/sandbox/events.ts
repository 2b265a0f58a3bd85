import { eventTypesOf } from '../kernel/events.js';
import type { Json } from '../kernel/json.js';

export interface SandboxEvents {
  /** What a command asked of the proxy. */
  'sandbox.requests': { requests: Json };
}

export const SandboxRequests = eventTypesOf<SandboxEvents>()('sandbox.requests');
