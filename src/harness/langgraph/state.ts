import {
  type Cell,
  type Event,
  type Fold,
  GraphCheckpoint,
  GraphCleared,
  GraphNode,
  type GraphSaved,
  type GraphValue,
  type GraphWrite,
  GraphWrites,
  isEvent,
  isOneOf,
  type Json,
  TurnKept,
} from '../adapter.js';
import { isWithin } from './namespace.js';

export interface GraphState {
  cells: Cell[];
  checkpoints: Record<string, GraphSaved>;
  values: Record<string, GraphValue | undefined>;
  writes: Record<string, GraphWrite[]>;
  /** The last checkpoint of this turn, once its input is in one. */
  latest?: string;
  /** The key of the last request or wait since that checkpoint. */
  asked?: string;
  /** Nodes that have begun and not ended. One that `waited` stopped at a gate, so it was not cut off. */
  nodes: Record<string, { starts: number; waited: boolean }>;
  /** The keys of the requests and waits that are open. */
  waits: string[];
  /** What this turn last passed to `keep`. */
  kept?: Json;
}

export function keyOf(...parts: (string | number)[]): string {
  return JSON.stringify(parts);
}

export const graphFold: Fold<GraphState> = {
  version: 2,
  initial: () => ({ cells: [], checkpoints: {}, values: {}, writes: {}, nodes: {}, waits: [] }),
  apply(state, event) {
    applyToCheckpoints(state, event);
    applyToNodes(state, event);
    if (TurnKept.is(event)) state.kept = event.data.value;
    else if (isEvent(event, 'turn.started')) state.kept = undefined;
  },
};

function applyToCheckpoints(state: GraphState, event: Event): void {
  if (GraphCheckpoint.is(event)) {
    const { values, cells, ...saved } = event.data;
    for (const cell of cells) state.cells.push(cell);
    state.checkpoints[keyOf(saved.thread, saved.namespace, saved.id)] = saved;
    for (const { channel, version, value } of values)
      state.values[keyOf(saved.thread, saved.namespace, channel, version)] = value;
    state.latest = saved.id;
    state.asked = undefined;
  } else if (GraphWrites.is(event)) {
    const { thread, namespace, id, writes, cells } = event.data;
    for (const cell of cells) state.cells.push(cell);
    const key = keyOf(thread, namespace, id);
    state.writes[key] = writes.reduce(addWrite, state.writes[key] ?? []);
  } else if (GraphCleared.is(event)) {
    const prefix = `${keyOf(event.data.thread).slice(0, -1)},`;
    for (const table of [state.checkpoints, state.values, state.writes])
      for (const key of Object.keys(table)) if (key.startsWith(prefix)) delete table[key];
  }
}

/** The first write to a place stands, except for errors and interrupts, whose places are below 0. */
function addWrite(writes: GraphWrite[], write: GraphWrite): GraphWrite[] {
  const place = writes.findIndex(({ task, index }) => task === write.task && index === write.index);
  if (place < 0) writes.push(write);
  else if (write.index < 0) writes[place] = write;
  return writes;
}

function applyToNodes(state: GraphState, event: Event): void {
  if (GraphNode.is(event)) {
    const { node } = event.data;
    // A node whose wait is still open, because something else woke the session, is only on its way back to that wait.
    const waited = state.waits.some((key) => holdsUp(key, node));
    state.nodes[node] = { starts: (state.nodes[node]?.starts ?? 0) + 1, waited };
  } else if (GraphWrites.is(event)) {
    for (const [node, run] of Object.entries(state.nodes)) {
      if (!node.endsWith(event.data.task)) continue;
      // An interrupted node runs again, and its count must go on, since it is part of the key of a doubt.
      if (event.data.writes.some(({ index }) => index < 0)) run.waited = true;
      else delete state.nodes[node];
    }
  } else if (isOneOf(event, 'request.opened', 'wait.started') && event.data.key !== undefined) {
    const { key } = event.data;
    state.asked = key;
    state.waits.push(key);
    for (const [node, run] of Object.entries(state.nodes)) if (holdsUp(key, node)) run.waited = true;
  } else if (isOneOf(event, 'request.answered', 'request.closed', 'wait.completed')) {
    state.waits = state.waits.filter((key) => key !== event.data.key);
  } else if (isEvent(event, 'session.forked')) state.nodes = {};
  else if (isEvent(event, 'turn.started'))
    Object.assign(state, { nodes: {}, waits: [], latest: undefined, asked: undefined });
}

/** A node waits for its own calls, and for the doubts about the nodes inside it. */
function holdsUp(key: string, node: string): boolean {
  const subject = key.replace(/^doubt\d+:/, '');
  return subject !== node && isWithin(subject, node);
}
