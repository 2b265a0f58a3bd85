import type { Move } from '../../trace/branch.js';
import type { AddCommand } from '../flags.js';
import { withTenant } from '../open.js';
import { print, printJson } from '../output.js';
import { usageText } from '../terminal/summary.js';
import { duration, oneLine, paintFor, table } from '../text.js';

const VALUE_CHARS = 100;

export const diff: AddCommand = (program, globals) => {
  program
    .command('diff')
    .description('Show where two sessions part, and the calls, answers, cost and time of each since')
    .argument('<session>')
    .argument('<other>')
    .action(async (id: string, other: string) => {
      const found = await withTenant(globals, (sessions) => sessions.diff(id, other));
      if (globals.json) return printJson(found);
      const paint = paintFor(process.stdout);
      print(found.sharedSeq > 0 ? `They part after event ${found.sharedSeq}.` : 'They share no history.');
      for (const branch of found.branches) {
        const facts = `${branch.status}, ${usageText(branch.usage)}, ${duration(branch.runningMs)} running`;
        const rows = branch.moves.map((move) => [paint.dim(`  ${move.seq}`), move.kind, describeMove(move)]);
        print(`\n${paint.bold(oneLine(branch.id))}  ${facts}`);
        print(rows.length > 0 ? table(rows) : paint.dim('  Nothing since.'));
      }
    });
};

export function describeMove(move: Move): string {
  const short = (value: unknown): string => oneLine(value, VALUE_CHARS);
  switch (move.kind) {
    case 'input':
      return short(move.input);
    case 'reply':
      return short(move.text);
    case 'call':
      return `${short(move.tool)}(${short(move.args ?? '')}) → ${move.reused ? '[not run] ' : ''}${move.error ? `error: ${short(move.error.message)}` : short(move.result)}`;
    case 'decision':
      return short(`${move.request}: ${move.decision}${move.by ? `, by ${move.by}` : ''}`);
    case 'child':
      return `${short(`${move.sessionId} ${move.status}`)} → ${short(move.output)}`;
    case 'end':
      return `${short(move.status)}${move.output === undefined ? '' : ` → ${short(move.output)}`}`;
  }
}
