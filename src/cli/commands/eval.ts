import { type Command, InvalidArgumentError, Option } from 'commander';
import { type AddCommand, byFlag, decimal, type Globals, nameList, repeated, wholeNumber } from '../flags.js';

const SCORERS = ['contains', 'exact', 'tools', 'tool-order', 'wasted-steps'];
const running = (): Promise<typeof import('../evals/run.js')> => import('../evals/run.js');
const stored = (): Promise<typeof import('../evals/stored.js')> => import('../evals/stored.js');

export const evalCommand: AddCommand = (program, globals) => {
  const command = program.command('eval').description('Run a dataset and score it: perdure eval FILE DATASET');
  addRunning(command, globals);
  addStored(command, globals);
};

function addRunning(command: Command, globals: Globals): void {
  const run = command
    .command('run', { isDefault: true })
    .description('Run each case of a dataset, and store the results; the word "run" may be left out')
    .argument('<file>', 'the agent file')
    .argument('<dataset>', 'JSON Lines, CSV or YAML, whose rows have input, and perhaps expected and tools')
    .option('--trials <k>', 'how often to run each case (default: 1)', wholeNumber)
    .option('--agent <name>', "which of the file's agents to run (default: the first)")
    .option('--simulate [file]', 'run no tool that has an effect; the YAML or JSON file gives stubs and faults')
    .option('--faults <rate>', 'simulate, and fail this share of tool calls', share)
    .option('--seed <seed>', 'decides which calls fail')
    .option('--user-model <model>', "a model that plays the user, after each row's persona")
    .option('--turns <n>', 'the most turns with --user-model (default: 10)', wholeNumber);
  withScoring(run).action(async (file, dataset, flags) => (await running()).runDataset(globals, file, dataset, flags));

  const score = command
    .command('score')
    .description('Score past or imported sessions as they stand')
    .argument('[sessions...]')
    .option('--agent <name>', "all of this agent's sessions")
    .option('--group-by <field>', 'the field of an imported transcript that names its case')
    .option('--reward <field>', 'score by the reward in this field of each transcript');
  withScoring(score).action(async (ids, flags) => (await running()).scorePast(globals, ids, flags));

  command
    .command('replay')
    .description('Run past sessions again as forks, on recorded tool results, and show where they part')
    .argument('<file>', 'the agent file')
    .argument('<sessions...>')
    .option('--model <model>', 'another model, as provider/model')
    .option('--instructions <text>', 'other instructions')
    .option('--budget <name>', "the budget to draw on (default: each session's own)")
    .action(async (file, ids, flags) => (await running()).replayPast(globals, file, ids, flags));
}

function withScoring(command: Command): Command {
  return command
    .option('--id <name>', 'name the run; the same name resumes it')
    .option(
      '--scorer <names>',
      `any of ${SCORERS.join(', ')}, with commas between (default: contains,tools)`,
      scorerNames,
    )
    .option('--scorer-file <file>', 'a module whose default export is a list of scorers')
    .option('--judge <model>', 'a model that rules on each trial')
    .option('--rubric <text>', 'what the judge looks for')
    .option('--concurrency <n>', 'how many trials run at once (default: 8)', wholeNumber)
    .option('--budget <name>', 'the budget to draw on')
    .addOption(new Option('--usd <n>', 'a cap in dollars for this run').argParser(decimal).conflicts('budget'))
    .addOption(new Option('--tokens <n>', 'a cap in tokens for this run').argParser(wholeNumber).conflicts('budget'))
    .option('--baseline <run>', 'fail if any case passes less often than in this run')
    .option('--min-pass-rate <rate>', 'fail below this pass rate, from 0 to 1', share)
    .option('--junit <file>', 'write JUnit XML');
}

function addStored(command: Command, globals: Globals): void {
  command
    .command('ls')
    .alias('list')
    .description('List the stored runs, newest first')
    .option('--limit <n>', 'the most to list (default: 50)', wholeNumber)
    .action(async (flags) => (await stored()).listRuns(globals, flags));
  command
    .command('show')
    .description("Show a run's report, and the cases that failed")
    .argument('<run>')
    .option('--junit <file>', 'write JUnit XML')
    .action(async (id, flags) => (await stored()).showRun(globals, id, flags));
  command
    .command('compare')
    .description('Compare two runs case by case, and fail if any case regressed')
    .argument('<baseline>')
    .argument('<candidate>')
    .action(async (baseline, candidate) => (await stored()).compare(globals, baseline, candidate));
  command
    .command('rm')
    .description('Remove a stored run, but not its sessions')
    .argument('<run>')
    .addOption(byFlag())
    .action(async (id, flags) => (await stored()).remove(globals, id, flags));
  command
    .command('dataset')
    .description('Print past sessions as cases, in JSON Lines, with their tool results as stubs')
    .argument('[sessions...]')
    .option('--agent <name>', "all of this agent's sessions")
    .action(async (ids, flags) => (await stored()).printCases(globals, ids, flags));
  command
    .command('export')
    .description("Print a run's good trials as chat fine-tuning JSON Lines, redacted")
    .argument('<run>')
    .option('--min-score <score>', 'the least mean score to keep (default: trials that passed)', share)
    .option('--redact <kind>', 'redact only this kind, such as email; may be repeated (default: all)', repeated)
    .action(async (id, flags) => (await stored()).printExamples(globals, id, flags));
}

function scorerNames(text: string, earlier?: string[]): string[] {
  const names = nameList(text, earlier);
  if (names.length > 0 && names.every((name) => SCORERS.includes(name))) return names;
  throw new InvalidArgumentError(`The built-in scorers are ${SCORERS.join(', ')}. For your own, use --scorer-file.`);
}

function share(text: string): number {
  if (decimal(text) <= 1) return Number(text);
  throw new InvalidArgumentError('It must be from 0 to 1.');
}
