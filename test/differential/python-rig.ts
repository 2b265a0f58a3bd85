/** The rig for agents in Python. Each scenario is a function in test/python/differential that builds an agent. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { json } from 'node:stream/consumers';
import { fromPython } from 'perdure/python';
import { afterAll, beforeEach, onTestFinished, type TestContext, vi } from 'vitest';
import { GRACE_MS } from '../../src/harness/python/run.js';
import { scripted } from '../harness/scripted.js';
import { needFrameworks, QUIET } from '../python/support.js';
import { earlierRelease } from '../support/release.js';
import { eventsOf, openRuntime } from '../support/runtime.js';
import { sqliteDb, tempDir } from '../support/stores.js';
import { FAILED, sideBySide } from './rig.js';

const SCENARIOS = join(import.meta.dirname, '../python/differential');

export const call = (tool: string, args = {}) => ({ calls: [{ tool, args }] });
export const PAY = call('pay', { cents: 5 });
export const PNG = 'iVBORw0KGgoAAAANSUhEUg==';
export const PDF = 'JVBERi0xLjQK';

/** Gives the ways to run the scenarios of one Python module. See nursery.py for how they start so fast. */
export function pythonRig(module: string) {
  let nursery: ReturnType<typeof startNursery> | undefined;
  beforeEach(parkSooner);
  afterAll(async () => (await nursery)?.close());

  async function prepare(context: TestContext, name: string, options) {
    nursery ??= startNursery(needFrameworks(context), module);
    const { python, runBare } = await nursery;
    const worlds = new Map<string, Promise<Record<string, string>>>();
    const make = ({ url, act }) => {
      if (!worlds.has(url)) worlds.set(url, openWorld({ SCENARIOS: module, SCENARIO: name, MODEL_URL: url }, act));
      return worlds.get(url);
    };
    const adapt = (env, from = fromPython) =>
      from('chosen.py', { name: 'agent', python, cwd: SCENARIOS, env, tools: { pay: { approval: true } }, ...options });
    return { make, adapt, runBare };
  }

  return {
    /**
     * As `sideBySide`. `options` are for `fromPython`, and by default `pay` needs approval. `replies` answer the
     * framework's own pauses in the bare run, and the questions of the adapted one, unless that has `answers`.
     * `bareInputs` are the inputs in the framework's own form.
     */
    async compare(context: TestContext, name: string, scenario) {
      const { options = {}, inputs = ['Hello'], bareInputs = inputs, replies = [], answers = [] } = scenario;
      const { make, adapt, runBare } = await prepare(context, name, options);
      const [unsaid, unanswered] = [[...replies], [...answers]];
      const usual = ({ kind, args }) =>
        kind === 'question' ? { decision: 'reply', value: unsaid.shift() ?? `<${args}>` } : { decision: 'approve' };
      const result = await sideBySide({
        script: [],
        ...scenario,
        inputs,
        make,
        adapt,
        bare: (env) => runBare({ env, inputs: bareInputs, replies, options }),
        answer: (request) => unanswered.shift() ?? usual(request),
      });
      // Two runs that fail alike prove nothing.
      if (result.errors.length !== (scenario.failures ?? 0))
        throw new Error(`Failed turns: ${JSON.stringify(result.errors)}`);
      return result;
    },

    /** For what has no bare counterpart. Each `open` gives a new runtime on the same store. */
    async adapted(context: TestContext, name: string, script, options = {}) {
      const { make, adapt } = await prepare(context, name, options);
      const provider = await scripted(script);
      const effects: unknown[] = [];
      const env = await make({ url: provider.url, act: (...values) => void effects.push(values) });
      const db = sqliteDb();
      const open = (more = {}) => openRuntime({ ...more, db, agents: [adapt(env)] });
      return {
        open,
        effects,
        scratch: env.SCRATCH,
        requests: provider.requests,
        define: () => adapt(env),
        /** The same agent in a runtime of the first release. */
        async openEarlier() {
          const dist = join((await earlierRelease(context)).dir, 'node_modules/perdure/dist');
          const load = (path: string) => import(/* @vite-ignore */ join(dist, path));
          const agents = [adapt(env, (await load('harness/python/index.js')).fromPython)];
          const runtime = await (await load('index.js')).createRuntime({ db, agents });
          onTestFinished(() => runtime.close({ graceSeconds: 0 }));
          return runtime;
        },
      };
    },
  };
}

/** The pause before a session parks would be a third of these tests' time. A branch that misses it runs after the wait. */
function parkSooner() {
  const real = setTimeout;
  const sooner = (callback, ms, ...rest) => real(callback, ms === GRACE_MS ? GRACE_MS / 10 : ms, ...rest);
  const spy = vi.spyOn(globalThis, 'setTimeout').mockImplementation(sooner as typeof setTimeout);
  return () => spy.mockRestore();
}

export async function logOf(session) {
  return JSON.stringify(await eventsOf(session));
}

/** The environment of one run, bare or adapted, through which its effects reach `act`. */
async function openWorld(env: Record<string, string>, act) {
  const server = createServer(async (request, response) => {
    act(...((await json(request)) as unknown[]));
    response.end();
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close());
  return { ...env, EFFECTS_PORT: String((server.address() as AddressInfo).port), SCRATCH: tempDir() };
}

async function startNursery(interpreter: string, module: string) {
  const dir = mkdtempSync(join(tmpdir(), 'nursery-'));
  const [address, python] = [join(dir, 'socket'), join(dir, 'python')];
  const standIn = `#!/bin/sh\nexec "${interpreter}" -S "${SCENARIOS}/stand_in.py" "${address}" "$@"\n`;
  writeFileSync(python, standIn, { mode: 0o755 });
  const child = spawn(interpreter, ['nursery.py', module, address], {
    cwd: SCENARIOS,
    env: { ...process.env, ...QUIET },
    stdio: ['pipe', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  await lines.next();
  if (!existsSync(address)) throw new Error(`Python could not import ${module}.py.`);
  return {
    python,
    async runBare(order: object) {
      child.stdin.write(`${JSON.stringify(order)}\n`);
      const { outputs, error } = JSON.parse((await lines.next()).value);
      if (error) throw new Error(error);
      return outputs.map((output) => (output?.$failed ? FAILED : output));
    },
    close() {
      child.stdin.end();
      rmSync(dir, { recursive: true });
    },
  };
}
