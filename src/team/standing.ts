import type { Definition } from '../definition/definition.js';
import type { Json } from '../kernel/json.js';

/** A definition with one session of its own in each tenant, which lasts: a board or a schedule. */
export interface Standing<Output = unknown> extends Definition<Output> {
  /** The message that opens that session, or brings it up to date. */
  readonly opening: Json;
}

export function isStanding(definition: Definition | undefined): definition is Standing {
  return definition !== undefined && 'opening' in definition;
}

export function standingId(kind: string, name: string): string {
  return `${kind}:${name}`;
}
