import { messageOf } from '../../kernel/errors.js';
import { EXIT } from '../exit.js';
import type { AddCommand } from '../flags.js';
import { refuseUrl } from '../open.js';
import { print, printJson } from '../output.js';
import { oneLine, paintFor, table } from '../text.js';

export const doctor: AddCommand = (program, globals) => {
  program
    .command('doctor')
    .description('Check Node, the store, the keys, the sandboxes and an agent file')
    .argument('[file]', 'an agent file to load')
    .action(async (path: string | undefined) => {
      refuseUrl(globals);
      const { CHECKS } = await import('../checks.js');
      const checks = [];
      for (const [name, check] of Object.entries(CHECKS)) {
        const finding = await check({ globals, path }).catch(
          (error) => ({ status: 'fail', message: messageOf(error) }) as const,
        );
        if (finding) checks.push({ name, ...finding });
      }
      const ok = checks.every(({ status }) => status !== 'fail');
      if (!ok) process.exitCode = EXIT.failed;
      if (globals.json) return printJson({ ok, checks });
      const paint = paintFor(process.stdout);
      const marks = { ok: paint.green('✓'), warn: paint.yellow('!'), fail: paint.red('✗') };
      print(table(checks.map(({ name, status, message }) => [`${marks[status]} ${name}`, oneLine(message)])));
    });
};
