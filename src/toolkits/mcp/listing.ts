import type { Transport } from '@modelcontextprotocol/client';
import { isRecord } from '../../kernel/json.js';

/**
 * The client refuses a server's whole list if one tool's schema lacks `type: 'object'`, as a union's does. This adds it
 * before the client looks. Call it once the client has connected, which is when it starts to listen.
 */
export function tolerateRootTypes(transport: Transport): void {
  const { onmessage } = transport;
  transport.onmessage = (message, extra) => {
    const tools = 'result' in message ? message.result.tools : undefined;
    for (const listed of Array.isArray(tools) ? tools : []) {
      if (isRecord(listed) && isRecord(listed.inputSchema)) listed.inputSchema = asObject(listed.inputSchema);
    }
    onmessage?.(message, extra);
  };
}

/** Another type is kept as a second demand, so that a tool which can never take an object is still found out. */
function asObject(schema: Record<string, unknown>): Record<string, unknown> {
  const { type, allOf = [] } = schema;
  if (type === undefined || [type].flat().includes('object')) return { ...schema, type: 'object' };
  return { ...schema, type: 'object', allOf: [allOf, { type }].flat() };
}
