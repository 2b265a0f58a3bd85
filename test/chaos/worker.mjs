// A worker process for the chaos run. It tells what it does in JSON Lines, written at once since it may be killed.
import { writeSync } from 'node:fs';
import { createRuntime } from 'perdure';
import { cashier } from './cashier.mjs';

const { db, ledger, leaseMs } = JSON.parse(process.argv[2]);
const tell = (report) => writeSync(1, `${JSON.stringify(report)}\n`);

const runtime = await createRuntime({
  db,
  leaseMs,
  agents: [cashier(ledger, () => tell({ type: 'charged' }))],
  onError: (error) => tell({ type: 'error', code: error.code, message: error.message }),
});

// On SIGUSR2 it freezes with its next write in hand, past every check that a worker makes for itself.
let armed = false;
process.on('SIGUSR2', () => {
  armed = true;
});
const { store } = runtime.core;
const commit = store.commit.bind(store);
store.commit = async (write) => {
  if (!armed || write.events.length === 0) return commit(write);
  armed = false;
  tell({ type: 'frozen', uid: write.uid, epoch: write.epoch, hashes: write.events.map(({ hash }) => hash) });
  process.kill(process.pid, 'SIGSTOP');
  let answer;
  try {
    answer = await commit(write);
    return answer;
  } finally {
    tell({ type: 'thawed', answer });
  }
};
tell({ type: 'ready' });
