import { installPeers } from './peers.mjs';
import { inNewProcess } from './process.mjs';

const PEERS = ['langgraph', 'dbos', 'ai'];

/** The subjects that `--only` leaves, installed. */
export function contenders(bench, subjects) {
  const chosen = bench.chosen(subjects);
  if (chosen.some((subject) => PEERS.some((peer) => subject.startsWith(peer)))) installPeers();
  return chosen;
}

/** Has a new process do one of the jobs in workload.mjs. */
export function work(job, options) {
  return inNewProcess(new URL('workload.mjs', import.meta.url), job, options);
}
