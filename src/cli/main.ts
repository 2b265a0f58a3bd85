#!/usr/bin/env node
import { Command } from 'commander';
import { commands } from './commands/index.js';
import { loadEnvFile } from './env-file.js';
import { EXIT, exit, report } from './exit.js';
import { addGlobalFlags } from './flags.js';
import { reserveStdout } from './output.js';
import { version } from './version.js';

const program = new Command('perdure')
  .description('Runs tool-using agents that survive crashes, deploys and week-long waits.')
  .version(version)
  .configureHelp({ showGlobalOptions: true, subcommandTerm: (command) => command.name() })
  .showHelpAfterError('Add --help to see the usage.')
  .exitOverride();
const globals = addGlobalFlags(program);
for (const [heading, group] of Object.entries(commands)) {
  program.commandsGroup(`${heading}:`);
  for (const add of group) add(program, globals);
}
program.helpCommand(true);

// This comes before a command's own flags are parsed, since some of them default to variables.
program.hook('preSubcommand', () => {
  if (globals.json) reserveStdout();
  loadEnvFile('.env');
});

for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    // The reader has all that it wants, as with `| head`. The command still finishes what it has begun.
    if (error.code === 'EPIPE') return;
    if (stream === process.stdout) report(error, { json: false });
    process.exit(EXIT.failed);
  });
}
process.on('uncaughtException', (error) => void exit(report(error, globals)));

await exit(
  await program.parseAsync().then(
    () => Number(process.exitCode ?? EXIT.completed),
    (error) => report(error, globals),
  ),
);
