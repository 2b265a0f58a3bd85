import type { Tenant } from '../api/tenant.js';
import type { Definition } from '../definition/definition.js';
import { acceptCount, acceptInput, invalid } from '../features/accept.js';
import type { EvalCase, EvalRun, EvalTrial } from '../features/evals/api.js';
import { messageOf } from '../kernel/errors.js';
import { asText, type Json } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import type { Simulation } from '../tool/simulation.js';
import { type CaseInput, casesOf } from './cases.js';
import { readDataset } from './dataset.js';
import type { Dialogue } from './dialogue.js';
import { type EvalRunOptions, RUN_OPTIONS, Run, type Slot } from './run.js';
import { briefing, isDone } from './simulated-user.js';
import { checkContained, parseSimulation } from './simulation.js';
import { trajectoryOf } from './trajectory.js';

export interface EvaluateOptions extends EvalRunOptions {
  agent: string | Definition;
  /** The path of a file, or the cases themselves. */
  dataset: string | readonly CaseInput[];
  /** How often each case is run. Default 1. */
  trials?: number;
  /** With one, even `{}`, no tool runs unless it is `read` or listed as `live`. Without one, tools run for real. */
  simulation?: Simulation;
  /** An agent that replies for the user until it says `[DONE]`, as `simulatedUser` does. */
  user?: string | Definition;
  /** The most turns of a conversation with `user`. Default 10. */
  turns?: number;
}

const OPTIONS = ['agent', 'dataset', 'trials', 'simulation', 'user', 'turns', 'answer', ...RUN_OPTIONS];

/** Runs each case in sessions of its own, scores them, and stores the run. */
export async function evaluate(tenant: Tenant, options: EvaluateOptions): Promise<EvalRun> {
  checkKeys('evaluate', options, OPTIONS);
  const { registry } = tenant.core;
  const { dataset } = options;
  const agent = registry.nameOf(options.agent);
  const user = options.user && registry.nameOf(options.user);
  const trials = acceptCount('trials', options.trials ?? 1, 1, 1000);
  const turns = acceptCount('turns', options.turns ?? 10, 1, 1000);
  const cases = await acceptCases(tenant, agent, dataset);
  // If any case is simulated all are, so that a row without stubs cannot act by oversight.
  const simulated = options.simulation !== undefined || cases.some(({ stubs }) => stubs);
  const simulation = simulated ? parseSimulation(options.simulation ?? {}) : undefined;
  if (simulation) checkContained(tenant, agent, simulation);
  const run = new Run(tenant, options);

  async function converse(dialogue: Dialogue, { row, label }: Slot): Promise<void> {
    let reply = await dialogue.reply();
    let person: Dialogue | undefined;
    for (let turn = 2; user && reply !== undefined && turn <= turns; turn++) {
      await person?.say(asText(reply).trim() || '(nothing)');
      person ??= await run.start(user, briefing(row, reply), `${label}-user`, simulation && { simulation });
      const message: Json = await person.neededReply();
      if (isDone(message)) return;
      await dialogue.say(message);
      reply = await dialogue.reply();
    }
  }

  async function attempt(slot: Slot): Promise<EvalTrial> {
    const inherited = simulation && { simulation: simulationFor(slot, simulation) };
    const dialogue = await run.start(agent, slot.row.input, slot.label, inherited);
    const problem = await converse(dialogue, slot).catch((error) => {
      if (run.stops(error)) throw error;
      return messageOf(error);
    });
    const trial = await run.score(slot, await trajectoryOf(dialogue.session));
    const error = problem ?? trial.error;
    return { ...trial, error, passed: trial.passed && error === null };
  }

  // A request left open would sit in people's inbox, where approving it would act for real.
  async function close({ status, sessionId }: EvalTrial): Promise<void> {
    if (status !== 'waiting') return;
    await tenant.session(sessionId).cancel({ by: 'eval' });
    await tenant.session(sessionId).settled();
  }

  const plan = { agent, cases, trials: cases.map(() => trials), settings: { simulation, user, turns } };
  return run.perform({ ...plan, dataset: typeof dataset === 'string' ? dataset : null }, attempt, close);
}

/** Every input is checked before any runs, so a bad row costs nothing. */
async function acceptCases({ core }: Tenant, agent: string, dataset: EvaluateOptions['dataset']): Promise<EvalCase[]> {
  if (typeof dataset !== 'string' && !Array.isArray(dataset))
    throw invalid('"dataset" must be the path of a file, or a list of cases.');
  const cases =
    typeof dataset === 'string'
      ? await readDataset(dataset)
      : casesOf(dataset.map((value, index) => ({ where: `Case ${index + 1}`, value })));
  if (cases.length === 0) throw invalid('The dataset has no cases.');
  const accepted: EvalCase[] = [];
  for (const [index, row] of cases.entries()) {
    // As the session will store it, so that the run holds nothing that the agent's rules redact.
    const input = await acceptInput(core, agent, row.input).catch((error) => {
      throw invalid(`Case ${index + 1} ("${row.id}"): ${messageOf(error)}`);
    });
    accepted.push({ ...row, input });
  }
  return accepted;
}

/** Each trial meets other faults, and the same ones in every run with that seed. */
function simulationFor({ row, trial }: Slot, { stubs = [], faults, live }: Simulation): Simulation {
  return {
    stubs: [...(row.stubs ?? []), ...stubs],
    faults: faults && { ...faults, seed: `${faults.seed ?? 0}/${row.id}/${trial}` },
    live,
  };
}
