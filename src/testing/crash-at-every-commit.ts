import { messageOf, PerdureError } from '../kernel/errors.js';
import type { Event } from '../kernel/events.js';
import { checkKeys, checkPositive, misconfigured } from '../kernel/options.js';
import { IN_MEMORY } from '../store/sqlite/database.js';
import type { CrashPoint, Scenario } from './scenario.js';
import { type CrashTarget, ScenarioRun } from './scenario-run.js';
import { failedAnAssertion, scriptBugIn } from './script-bug.js';

export interface CrashOptions {
  /** Gives each run an empty store. By default it is SQLite, in memory. */
  db?(): string | PromiseLike<string>;
  /** How long one run may take. Default 30. */
  timeoutSeconds?: number;
  /** Makes this one run alone, to debug it. */
  only?: Pick<CrashPoint, 'when' | 'commit'>;
}

const SUBJECT = 'crashAtEveryCommit';
const SCENARIO = ['agent', 'input', 'user', 'metadata', 'bind', 'context', 'runtime', 'answer', 'followUps', 'check'];
const SHOWN_EVENTS = 60;
const SHOWN_CHARS = 140;

/**
 * Runs a scenario without a crash, and then twice for each of its commits: its worker dies just before the commit, or
 * just after, and a new one takes over. `setUp` makes each run's world afresh. Resolves to the crashes that were tried.
 */
export async function crashAtEveryCommit(
  setUp: () => Scenario | PromiseLike<Scenario>,
  options: CrashOptions = {},
): Promise<CrashPoint[]> {
  if (typeof setUp !== 'function')
    throw misconfigured(SUBJECT, 'pass a function that returns the scenario, so that each run starts afresh.');
  checkKeys(SUBJECT, options, ['db', 'timeoutSeconds', 'only']);
  checkPositive(SUBJECT, { timeoutSeconds: options.timeoutSeconds });
  const tried: CrashPoint[] = [];
  const attempt = async (target?: CrashTarget): Promise<number> => {
    const { crash, commits } = await runOnce(await setUp(), target, options);
    if (crash) tried.push(crash);
    return commits;
  };

  if (options.only) {
    const commits = await attempt(options.only);
    if (tried.length === 0) throw misconfigured(SUBJECT, `"only" must name a commit from 1 to ${commits}.`);
    return tried;
  }
  await attempt();
  // Parallel calls may share a commit in one run and not in the next, so the end is the first commit that never comes.
  for (let commit = 1; commit - 1 === (tried.at(-1)?.commit ?? 0); commit++) {
    await attempt({ when: 'before', commit });
    await attempt({ when: 'after', commit });
  }
  return tried;
}

async function runOnce(
  scenario: Scenario,
  target: CrashTarget | undefined,
  options: CrashOptions,
): Promise<ScenarioRun> {
  const subject = `${SUBJECT}, in the scenario`;
  checkKeys(subject, scenario, SCENARIO);
  if (typeof scenario.check !== 'function') throw misconfigured(subject, '"check" must be a function.');
  const run = new ScenarioRun(scenario, target);
  try {
    const session = await run.play((await options.db?.()) ?? IN_MEMORY, options.timeoutSeconds ?? 30);
    const events = await run.events();
    await scenario.check({ state: await session.state(), events, session, crash: run.crash });
    if (failedAnAssertion(events)) throw new Error('"check" passed, but the script of its model did not.');
    return run;
  } catch (error) {
    throw new PerdureError('check_failed', describeFailure(run.crash, error, await run.events()), { cause: error });
  } finally {
    await run.close();
  }
}

function describeFailure(crash: CrashPoint | undefined, error: unknown, events: readonly Event[]): string {
  const where = crash
    ? `with a crash ${crash.when} commit ${crash.commit} (${crash.events.join(', ') || 'no events'})`
    : 'without any crash';
  const log = events.slice(-SHOWN_EVENTS).map(({ seq, type, data }) => {
    const line = `${String(seq).padStart(4)} ${type} ${JSON.stringify(data)}`;
    return line.length > SHOWN_CHARS ? `${line.slice(0, SHOWN_CHARS - 1)}…` : line;
  });
  const bug = scriptBugIn(events);
  return [
    `The scenario failed ${where}: ${messageOf(error)}`,
    ...(bug ? ['', bug] : []),
    ...(log.length > 0 ? ['', 'The log:', ...log] : []),
    ...(crash
      ? ['', `To run this crash alone, pass { only: { when: '${crash.when}', commit: ${crash.commit} } }.`]
      : []),
  ].join('\n');
}
