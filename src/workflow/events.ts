import { eventTypesOf } from '../kernel/events.js';

export interface WorkflowEvents {
  /** A short mark of each item of a map, in order. The items themselves may be large, or no JSON. */
  'listing.completed': { key: string; map: string; marks: string[] };
}

export const MapListed = eventTypesOf<WorkflowEvents>()('listing.completed');
