// Runs seeds, by default under both workloads, and stops at the first that breaks a promise.
//   node test/simulation/run.mjs --seeds 1000 [--from 1] [--workload sessions|refunds] [--progress]
//   node test/simulation/run.mjs --from 417 --seeds 1 --log     replays one seed, and prints its logs
import { parseArgs } from 'node:util';
import { RefundRun } from './refunds.mjs';
import { Run, simulate } from './simulate.mjs';

const WORKLOADS = { sessions: Run, refunds: RefundRun };
const options = {
  seeds: { type: 'string', default: '1000' },
  from: { type: 'string', default: '1' },
  workload: { type: 'string', multiple: true, default: Object.keys(WORKLOADS) },
  log: { type: 'boolean' },
  progress: { type: 'boolean' },
};
const { values } = parseArgs({ options });
const totals = {};
let digest;

for (let seed = Number(values.from); seed < Number(values.from) + Number(values.seeds); seed++) {
  for (const workload of values.workload) {
    const result = await simulate(seed, WORKLOADS[workload]);
    digest = result.digest;
    for (const [what, count] of Object.entries(result.counts)) totals[what] = (totals[what] ?? 0) + count;
    if (values.log)
      for (const { id, seq, time, type, data } of result.log) console.error(id, seq, time % 1e6, type, data);
    if (result.violations.length > 0) {
      console.log(JSON.stringify({ seed, violations: result.violations, digest }, null, 2));
      console.error(`Replay it with: npm run simulate -- --workload ${workload} --from ${seed} --seeds 1 --log`);
      process.exit(1);
    }
  }
  if (values.progress && seed % 1000 === 0) console.error(`Seed ${seed} passed.`);
}
console.log(JSON.stringify({ seeds: Number(values.seeds), totals, digest }, null, 2));
process.exit(0);
