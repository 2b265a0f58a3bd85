import { reviveError } from '../adapter.js';
import { here } from './place.js';

const WRITES: readonly unknown[] = ['saveArtifact', 'deleteArtifact', 'addSessionToMemory'];

/** A view of an artifact service or a memory service whose writes are steps, since callbacks run again in a replay. */
export function withRecordedWrites<Service extends object>(service: Service): Service {
  return new Proxy(service, {
    get(target, name) {
      const member: unknown = Reflect.get(target, name);
      if (typeof member !== 'function') return member;
      if (!WRITES.includes(name)) return member.bind(target);
      return (request: unknown) => write(String(name), request, () => member.call(target, request));
    },
  });
}

async function write(name: string, request: unknown, act: () => unknown): Promise<unknown> {
  const place = here();
  if (!place || place.inTool) return act();
  const { turn } = place.run;
  // Not `keyAt`, since this never waits for a person, and so a node that saves a file is still recorded as a whole.
  const key = turn.key(place.scope ? `${place.scope}/${name}` : name, Object(request).filename);
  const { result, error } = await turn.step(key, act, { effect: 'idempotent' });
  if (error) throw reviveError(error);
  return result;
}
