import type { Child } from '../../kernel/children.js';
import { messageOf, PerdureError } from '../../kernel/errors.js';
import type { Ending } from '../../kernel/events.js';
import { canonical, isRecord, toJson } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import { withBudget } from '../../model/budget.js';
import type { Budgets } from '../../store/budgets.js';
import type { Schema } from '../../tool/schema.js';
import { endingOf, missingBudget } from '../assignment.js';
import { standingId } from '../standing.js';
import { applyCommand, type ScheduleCommand } from './commands.js';
import { ScheduleChanged, type Settings, SlotRefused, SlotTaken } from './events.js';
import { timingProblem } from './slots.js';
import type { Timetable } from './state.js';

export interface ScheduleSetup {
  name: string;
  agent: string;
  settings: Settings;
  budgets: Budgets;
  commands: Schema<ScheduleCommand>;
  inputFor(slot: Date): unknown;
}

type ScheduleTurn = Turn<Timetable>;

/** One message to a schedule: a command, a slot that has come, or the end of a run. */
export async function runSchedule(turn: ScheduleTurn, setup: ScheduleSetup): Promise<Ending> {
  const { state, input } = turn;
  const isCommand = isRecord(input) && 'schedule' in input;
  if (!isCommand && !state.settings) return runOnce(turn, setup);

  if (isCommand && state.handled < turn.number) {
    const command = await parse(input, setup);
    if (command.schedule === 'start') await keepCaps(turn, setup, command.settings);
    applyCommand(turn, command);
    turn.record(ScheduleChanged({ handled: turn.number }));
  }
  await startQueued(turn, setup);
  const slot = state.nextAt;
  if (slot !== null && slot !== state.armedAt) {
    const tick: ScheduleCommand = { schedule: 'tick', slot };
    await turn.send('next', turn.session.id, { kind: 'message', input: tick }, { at: slot });
    turn.record(ScheduleChanged({ armedAt: slot }));
  }
  return { status: 'completed', stopReason: 'final_answer' };
}

/** Started like any agent, a schedule makes one run and gives its result, which is how to try it. */
async function runOnce(turn: ScheduleTurn, setup: ScheduleSetup): Promise<Ending> {
  const budget = await budgetOf(turn, setup, setup.settings);
  const result = turn.state.once ?? (await turn.child('run', await childFor(turn, setup, turn.now(), budget)));
  return endingOf(result);
}

async function parse(input: unknown, { name, commands }: ScheduleSetup): Promise<ScheduleCommand> {
  const checked = await commands.check(input);
  const command = 'value' in checked ? checked.value : undefined;
  const problem = command?.schedule === 'start' ? timingProblem(command.settings.timing) : undefined;
  if (command && !problem) return command;
  throw new PerdureError(
    'invalid_input',
    `Schedule "${name}": ${problem ?? 'its commands are pause, resume and run.'}`,
  );
}

async function startQueued(turn: ScheduleTurn, setup: ScheduleSetup): Promise<void> {
  const { state } = turn;
  const { settings = setup.settings } = state;
  for (let [slot] = state.queue; slot !== undefined; [slot] = state.queue) {
    if (state.running.length > 0 && settings.overlap !== 'allow') break;
    try {
      const child = await childFor(turn, setup, slot, await budgetOf(turn, setup, settings));
      turn.record(SlotTaken({ slot, sessionId: turn.spawn(`run-${state.started + 1}`, child) }));
    } catch (error) {
      // One slot's trouble must not stop the next from being set.
      turn.record(SlotRefused({ slot, message: messageOf(error) }));
    }
  }
  if (settings.overlap !== 'replace' || state.queue.length === 0) return;
  for (const { sessionId } of state.running)
    await turn.send(`replace-${sessionId}`, sessionId, { kind: 'cancel', by: 'the next run' });
}

async function childFor(
  turn: ScheduleTurn,
  setup: ScheduleSetup,
  slot: number,
  budget: string | undefined,
): Promise<Child> {
  const input = toJson(await turn.work(() => setup.inputFor(new Date(slot)))) ?? null;
  return { agent: setup.agent, input, inherited: withBudget(turn, budget) };
}

/** Caps are written only when the definition's change, so that a restart does not undo an operator's. */
async function keepCaps(turn: ScheduleTurn, { name, budgets }: ScheduleSetup, { budget }: Settings): Promise<void> {
  if (typeof budget !== 'object' || canonical(budget) === canonical(turn.state.settings?.budget)) return;
  const caps = { usd: null, tokens: null, per: null, ...budget };
  await turn.parts.persist(() => budgets.set(turn.session.tenant, standingId('schedule', name), caps));
}

/** The name of the budget to run under. Throws if there is none of that name, since a run would then have no cap. */
async function budgetOf(turn: ScheduleTurn, setup: ScheduleSetup, { budget }: Settings): Promise<string | undefined> {
  if (budget === undefined) return undefined;
  const { tenant } = turn.session;
  const name = typeof budget === 'string' ? budget : standingId('schedule', setup.name);
  if (await turn.parts.persist(() => setup.budgets.get(tenant, name))) return name;
  if (typeof budget === 'string') throw new PerdureError('not_found', missingBudget(name));
  await turn.parts.persist(() => setup.budgets.set(tenant, name, budget));
  return name;
}
