// The one workload: a model that takes no time, and a tool that returns 1 KB. A step is one call of each.
// The exported functions are what a new process is asked to do, with one of the modules in ../subjects.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';

const WARM_UP = { id: 'warm-up', steps: 20 };
const NOISE = randomBytes(1 << 16).toString('base64');

/** What every subject's model and tool do. */
class Workload {
  steps = 0;
  toolCalls = 0;
  /** Called by each model call. If it returns a promise, the call waits for it. */
  onModel = () => {};

  /** Given how many replies the transcript holds: the next call's arguments, or undefined to give the final answer. */
  async model(replies) {
    await this.onModel(replies);
    return replies < this.steps ? { page: replies } : undefined;
  }

  tool({ page }) {
    this.toolCalls += 1;
    const start = (page * 61) % (NOISE.length - 1024);
    return NOISE.slice(start, start + 1024);
  }
}

async function open({ subject, db, steps, warm = true, ...options }) {
  const workload = new Workload();
  const opened = await (await import(`../subjects/${subject}.mjs`)).open(db, workload, options);
  // One short session loads whatever is loaded lazily, and makes the tables.
  workload.steps = WARM_UP.steps;
  if (warm) await opened.run(WARM_UP.id);
  return { opened, workload: Object.assign(workload, { steps, toolCalls: 0 }) };
}

/** Runs sessions side by side to their ends, `rounds` times over. `mark` is what `fork` needs to find the end of the first. */
export async function runSessions({ sessions, rounds = 1, ...options }) {
  const { opened, workload } = await open(options);
  const times = [];
  for (let round = 0; round < rounds; round++) {
    const start = performance.now();
    await Promise.all(Array.from({ length: sessions }, (_, index) => opened.run(`s${round * sessions + index}`)));
    times.push(performance.now() - start);
  }
  assert.equal(workload.toolCalls, rounds * sessions * options.steps);
  const peakMegabytes = process.resourceUsage().maxRSS / 1024;
  const mark = await opened.mark?.('s0');
  await opened.close();
  return { ms: times[0], times, peakMegabytes, mark };
}

/** Returns in the middle of the model call after the last step, so that the process is killed there. */
export async function crash(options) {
  const { opened, workload } = await open({ ...options, warm: false });
  await new Promise((resolve, reject) => {
    workload.onModel = (replies) => replies === options.steps && new Promise(() => resolve());
    opened.run('s0').catch(reject);
  });
}

/** Milliseconds from asking for `resume` or `fork` to a model call that is shown `replies` earlier replies. */
export async function untilModelCall({ action, replies, mark, ...options }) {
  const { opened, workload } = await open({ ...options, onDemand: true });
  const start = performance.now();
  const seen = await new Promise((resolve, reject) => {
    workload.onModel = (count) => new Promise(() => resolve(count));
    opened[action]('s0', mark).catch(reject);
  });
  const ms = performance.now() - start;
  assert.equal(seen, replies);
  return { ms };
}
