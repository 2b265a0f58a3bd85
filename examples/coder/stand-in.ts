import { type ScriptedCall, scriptedModel } from 'perdure/testing';

const TEST = 'python3 -m unittest';
const shell = (command: string): ScriptedCall => ({ tool: 'shell', args: { command } });
const edit = (oldText: string, newText: string): ScriptedCall => ({
  tool: 'edit_file',
  args: { path: 'stats.py', oldText, newText },
});

const FIX = [
  shell(TEST),
  edit('return ordered[middle]', 'return (ordered[middle] + ordered[~middle]) / 2'),
  // The pause stands for a long test run, and is where the demo kills the worker.
  shell(`echo '- Fix the median of an even count.' >> CHANGES.txt && sleep 2 && ${TEST}`),
];

function whenEmpty(statement: string): ScriptedCall[] {
  return [
    edit('    ordered =', `    if not values:\n        ${statement}\n    ordered =`),
    shell(`echo '- With no values, ${statement}.' >> CHANGES.txt && ${TEST}`),
  ];
}

/** Plays the model when there is no real one. Its calls are fixed; its answer comes from the last test run. */
export const standIn = scriptedModel(({ input, messages, results: [latest = ''] }) => {
  const calls = input.includes('empty') ? whenEmpty(input.includes('raise') ? 'raise ValueError' : 'return None') : FIX;
  const thisTurn = messages.slice(messages.findLastIndex(({ role }) => role === 'user'));
  const next = calls[thisTurn.filter(({ role }) => role === 'tool').length];
  if (next) return next;
  // An error reaches the model as words.
  if (!latest.startsWith('{')) return `I could not finish. ${latest}`;
  const { exitCode, stderr } = JSON.parse(latest);
  return exitCode === 0 ? 'The tests pass.' : `The tests fail:\n${stderr}`;
});
