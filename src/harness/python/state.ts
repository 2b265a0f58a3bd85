import { type Event, type Fold, isEvent, isOneOf, PythonNode, type PythonRecord, PythonRecorded } from '../adapter.js';

export interface PythonState {
  records: PythonRecord[];
  /** This turn's nodes that are not repeatable. One that `waited` stopped at a gate, and was not cut. */
  nodes: Record<string, { starts: number; waited: boolean; calls: string[]; ended?: boolean }>;
  /** The keys of this turn's open requests, sleeps and children. */
  waits: string[];
  /** The keys of this turn's calls that are under way, and of those that began beside another, and so in a branch. */
  calls: { open: string[]; branched: string[] };
}

export const pythonFold: Fold<PythonState> = {
  version: 2,
  initial: () => ({ records: [], nodes: {}, waits: [], calls: { open: [], branched: [] } }),
  apply(state, event) {
    const key = String(event.data.key);
    noteCall(state.calls, event);
    if (PythonRecorded.is(event)) state.records.push(event.data);
    else if (isOneOf(event, 'turn.started', 'session.forked')) Object.assign(state, { nodes: {}, waits: [] });
    else if (isOneOf(event, 'request.answered', 'wait.completed', 'child.completed'))
      state.waits = state.waits.filter((each) => each !== key);
    else if (isOneOf(event, 'request.opened', 'wait.started', 'child.started')) {
      state.waits.push(key);
      for (const node of Object.values(state.nodes)) node.waited ||= node.calls.some((call) => key.startsWith(call));
    } else if (PythonNode.is(event)) {
      const { node, call, ended } = event.data;
      const { starts = 0, calls = [], waited = false } = state.nodes[node] ?? {};
      const now =
        call === undefined ? { starts: starts + 1, calls, waited: false } : { starts, calls: [...calls, call], waited };
      now.waited ||= state.waits.some((wait) => now.calls.some((each) => wait.startsWith(each)));
      state.nodes[node] = { ...now, ended };
    }
  },
};

function noteCall(calls: PythonState['calls'], event: Event): void {
  const { type, data } = event;
  if (isEvent(event, 'turn.started')) Object.assign(calls, { open: [], branched: [] });
  if (isEvent(event, 'session.forked')) calls.open = [];
  if (typeof data.key !== 'string' || data.key.startsWith('#')) return;
  const { key } = data;
  calls.open = calls.open.filter((each) => each !== key || type.endsWith('.delta'));
  if (!/\.(started|opened)$/.test(type)) return;
  // An approval or a backoff has its call's key before a "#", and a call inside another has that one's before a "/".
  const [call = key] = key.split('#');
  const beside = calls.open.some((each) => each.split('#')[0] !== call);
  const inside = calls.open.some((each) => call.startsWith(`${each}/`));
  if (beside && !inside && !calls.branched.includes(call)) calls.branched.push(call);
  calls.open.push(key);
}
