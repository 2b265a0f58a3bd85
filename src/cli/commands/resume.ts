import type { SessionState } from '../../features/sessions/api.js';
import { standingId } from '../../team/standing.js';
import { loadAgentFile } from '../agent-file.js';
import { EXIT, exitStatusOf } from '../exit.js';
import { type AddCommand, byFlag } from '../flags.js';
import { listSessions } from '../listing.js';
import { isMissingStore, storeOf } from '../open.js';
import { note, printJson, warn } from '../output.js';
import { type Runner, withRunner } from '../runner.js';
import { outputText } from '../terminal/summary.js';
import { count } from '../text.js';

export const resume: AddCommand = (program, globals) => {
  program
    .command('resume')
    .description('Run one unfinished session, or all of them, until settled')
    .argument('<file>', 'the agent file')
    .argument('[session]')
    .addOption(byFlag())
    .action(async (path: string, id: string | undefined, { by }: { by?: string }) => {
      const file = await loadAgentFile(path);
      if (id !== undefined) return withRunner(globals, { path, file, by }, (runner) => resumeOne(runner, id));
      const tell = (states: SessionState[]): void => {
        if (globals.json) printJson(states);
        else if (states.length === 0) note('There is nothing to resume.');
      };
      if (isMissingStore(await storeOf(globals, file.config.db))) return tell([]);
      await withRunner(globals, { path, file, by }, async (runner) => tell(await resumeAll(runner, path)));
    });
};

async function resumeOne(runner: Runner, id: string): Promise<void> {
  const session = runner.tenant.session(id);
  const before = await session.state();
  const definition = runner.definitionOf(before);
  if (before.status === 'running' || before.status === 'waiting') await runner.ready([definition]);
  else runner.screen.stream(outputText(before.output));
  runner.conclude(await runner.attend(session, before));
}

async function resumeAll(runner: Runner, path: string): Promise<SessionState[]> {
  const { tenant } = runner;
  const listed = await Promise.all((['running', 'waiting'] as const).map((status) => listSessions(tenant, { status })));
  const unfinished = [...new Map(listed.flat().map((state) => [state.id, state])).values()];
  const known = unfinished.filter(({ agent }) => tenant.core.registry.find(agent));
  if (known.length < unfinished.length)
    warn(`Left ${count(unfinished.length - known.length, 'session')} of agents that ${path} does not export.`);
  await runner.ready(known.map((state) => runner.definitionOf(state)));
  await runner.reserve(known.map(({ id }) => id));

  const states = await Promise.all(
    known.map(async (before) => {
      const session = tenant.session(before.id);
      // The progress of several at once could not be read.
      const state = await (known.length === 1 ? runner.attend(session, before) : runner.settle(session));
      if (known.length === 1 && runner.screen.mode === 'plain') runner.conclude(state);
      else runner.summarise(state);
      return state;
    }),
  );
  // A standing board always waits for more work, which is not waiting for a person.
  const isIdleBoard = ({ id, agent, requests }: SessionState): boolean =>
    id === standingId('board', agent) && requests.length === 0;
  const statuses = states.filter((state) => !isIdleBoard(state)).map(({ status }) => exitStatusOf(status));
  process.exitCode = [EXIT.failed, EXIT.waiting, EXIT.stopped].find((status) => statuses.includes(status));
  return states;
}
