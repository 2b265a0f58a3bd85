import type { SessionTree } from '../../features/forks/api.js';
import type { AddCommand } from '../flags.js';
import { withTenant } from '../open.js';
import { print, printJson } from '../output.js';
import { count, dollars, oneLine, paintFor, table } from '../text.js';

export const tree: AddCommand = (program, globals) => {
  program
    .command('tree')
    .description("Show a session's family: its ancestors, and their forks and children")
    .argument('<session>')
    .action(async (id: string) => {
      const top = await withTenant(globals, (sessions) => sessions.tree(id));
      if (globals.json) return printJson(top);
      const paint = paintFor(process.stdout);
      function rows(node: SessionTree, lead: string, indent: string): string[][] {
        const { usage, forkedAt, children, forks } = node;
        const relation = forkedAt === null ? (node === top ? '' : 'child') : `fork at ${forkedAt}`;
        const name = node.id === id ? paint.bold(oneLine(node.id)) : oneLine(node.id);
        const marks = node.checkpoints.map((mark) => `${oneLine(mark.name)}@${mark.seq}`).join(' ');
        const cost = usage.usd > 0 ? dollars(usage.usd) : '';
        const below = [...children, ...forks].flatMap((each, index, all) =>
          index < all.length - 1
            ? rows(each, `${indent}├─ `, `${indent}│  `)
            : rows(each, `${indent}└─ `, `${indent}   `),
        );
        return [
          [lead + name, relation, oneLine(node.agent), node.status, count(node.seq, 'event'), cost, marks],
          ...below,
        ];
      }
      print(table(rows(top, '', '')));
    });
};
