import { mockProvider, type RecordedRequest, type Script } from '../support/provider.js';
import { toWire } from '../support/provider-wire.js';

/** The conversation that a request sent, as text. */
export const said = ({ body }: RecordedRequest) => JSON.stringify(body.messages ?? body.contents ?? body.input);

/** The mock provider, with an id of its own for each reply: LangGraph takes a message with a known id for an edit. */
export function scripted(script: Script) {
  return mockProvider(async (request) => {
    const entry = typeof script === 'function' ? await script(request) : script[request.index];
    const reply = typeof entry === 'string' ? { text: entry } : entry;
    if (request.protocol !== 'compat' || reply.error) return reply;
    const { body, ending } = toWire('compat', reply, request.index);
    const events = reply.cut ? body : [...body, ...ending];
    const id = `chatcmpl-${request.index}`;
    return { ...reply, events: events.map((event) => (typeof event === 'string' ? event : { ...event, id })) };
  });
}
