import type { CheckReport } from '../../features/agents/api.js';
import { PerdureError } from '../../kernel/errors.js';
import { loadAgentFile } from '../agent-file.js';
import { EXIT } from '../exit.js';
import type { AddCommand, Globals } from '../flags.js';
import { clientOf, requireStore, storeOf } from '../open.js';
import { print, printJson, warn } from '../output.js';
import { checkLines, checkProgress } from '../terminal/check-report.js';
import { paintFor } from '../text.js';

export const check: AddCommand = (program, globals) => {
  program
    .command('check')
    .description('Before a deploy: find the unfinished sessions that new code would hold. Runs and changes nothing')
    .argument('[file]', "the agent file with the new code; with --url, leave it out to check the server's")
    .action(async (path: string | undefined) => {
      const report = await (path === undefined ? checkServer(globals) : checkFile(globals, path));
      if (report.checked === 0 && globals.tenant !== undefined)
        warn(`Nothing was checked, since the tenant "${globals.tenant}" has no unfinished sessions.`);
      if (!report.ok) process.exitCode = EXIT.failed;
      if (globals.json) printJson(report);
      else print(checkLines(report, paintFor(process.stdout)).join('\n'));
    });
};

async function checkServer(globals: Globals): Promise<CheckReport> {
  const client = await clientOf(globals);
  if (client) return client.check();
  throw new PerdureError('invalid_input', 'Name the agent file with the new code: perdure check FILE');
}

async function checkFile(globals: Globals, path: string): Promise<CheckReport> {
  if (globals.url !== undefined)
    throw new PerdureError(
      'invalid_input',
      "A file is checked against a store, so use --db instead of --url. To check the server's own code, leave the file out.",
    );
  const { agents, config } = await loadAgentFile(path);
  // An absent store is an error: a mistyped path would otherwise pass every deploy.
  const db = requireStore(await storeOf(globals, config.db));
  const [{ systemClock }, { startRuntime }, { checkSessions }, { openStoreToRead }] = await Promise.all([
    import('../../kernel/clock.js'),
    import('../../api/runtime.js'),
    import('../../features/agents/check.js'),
    import('../../store/open.js'),
  ]);
  const runtime = await startRuntime({ ...config, agents, worker: false }, systemClock, () => openStoreToRead(db));
  const progress = checkProgress();
  try {
    // A deploy reaches every tenant, so all are checked unless one is named.
    return await checkSessions(runtime.core, globals.tenant, { onProgress: globals.json ? undefined : progress.show });
  } finally {
    progress.end();
    await runtime.close();
  }
}
