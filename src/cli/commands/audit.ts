import { Option } from 'commander';
import { readTextFile } from '../../agent-files/text-file.js';
import type { AuditFilter, AuditHead, AuditVerdict } from '../../features/audit/api.js';
import { PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import { AUDIT_KINDS, type AuditEntry } from '../../trace/audit.js';
import { auditCsv } from '../../trace/audit-csv.js';
import { EXIT } from '../exit.js';
import { type AddCommand, jsonOrText } from '../flags.js';
import { withTenant } from '../open.js';
import { flushed, note, print, printJson, write } from '../output.js';
import { count, oneLine, printable, table } from '../text.js';
import { sinceFlag, untilFlag } from '../time-flags.js';

const UNANCHORED = `Whoever can write to the store could also have rewritten a log with all its hashes, cut it along with
its head, or removed it whole. To rule that out from now on, keep the output of "perdure audit verify --json"
somewhere else, and pass it to --against.`;

export const audit: AddCommand = (program, globals) => {
  const command = program.command('audit').description('Tell who did what, when, and who allowed it');
  command
    .command('ls', { isDefault: true })
    .alias('list')
    .description('Print the entries, oldest first; with --json, as JSON Lines (the default command)')
    .option('--session <id>', 'only this session and its children')
    .option('--tool <name>', 'only what concerns this tool')
    .option('--actor <name>', 'only what this person, key or agent did or allowed')
    .addOption(new Option('--kind <kind>', 'only entries of this kind').choices(AUDIT_KINDS))
    .addOption(sinceFlag())
    .addOption(untilFlag())
    .option('--csv', 'print CSV that is safe to open in a spreadsheet')
    .action(({ csv, ...filter }: AuditFilter & { csv?: boolean }) =>
      withTenant(globals, async (tenant) => {
        if (csv && globals.json) throw new PerdureError('invalid_input', 'Give either --csv or --json, not both.');
        const entries = tenant.audit.entries(filter);
        for await (const item of csv ? auditCsv(entries) : entries) {
          if (typeof item === 'string') write(process.stdout.isTTY ? printable(item) : item);
          else if (globals.json) printJson(item);
          else print(entryLine(item));
          if (!(await flushed())) break;
        }
      }),
    );
  command
    .command('verify')
    .description("Check every log's hash chain, and print the heads")
    .option('--session <id>', 'only this session and its children')
    .option('--against <file>', 'the --json output of an earlier run of the same scope, whose heads must still hold')
    .action(async ({ session, against }: { session?: string; against?: string }) => {
      const anchors = against === undefined ? undefined : readAnchors(against);
      const verdict = await withTenant(globals, (tenant) => tenant.audit.verify({ session, anchors }));
      if (!verdict.ok) process.exitCode = EXIT.failed;
      if (globals.json) return printJson(verdict);
      showVerdict(verdict);
      if (verdict.ok) note(anchors ? `All ${count(anchors.length, 'anchor')} held.` : UNANCHORED);
    });
};

function readAnchors(path: string): AuditHead[] {
  const verdict: unknown = jsonOrText(readTextFile(path));
  if (isRecord(verdict) && Array.isArray(verdict.heads)) return verdict.heads;
  throw new PerdureError(
    'invalid_input',
    `${path} is not JSON with a list of "heads". Make it with: perdure audit verify --json`,
  );
}

function entryLine({ time, type, actor, sessionId, tool, args, allowedBy, outcome, reason }: AuditEntry): string {
  const who = [sessionId ?? '-', actor ?? '-'].map((name) => oneLine(name, 60).padEnd(12));
  const what = [tool, outcome, args, allowedBy && `(allowed by ${allowedBy})`, reason].flatMap((part) =>
    part === null ? [] : oneLine(part, 120),
  );
  return [new Date(time).toISOString(), ...who, oneLine(type).padEnd(17), ...what].join(' ').trimEnd();
}

function showVerdict({ problems, heads }: AuditVerdict): void {
  const rows = heads.map(({ log, seq, hash }) => [oneLine(log), String(seq), oneLine(hash)]);
  if (rows.length > 0) print(table([['LOG', 'EVENTS', 'HEAD'], ...rows]));
  for (const { log, seq, problem } of problems) print(oneLine(`BROKEN ${log}, at event ${seq}. ${problem}`));
  note(`${count(heads.length, 'log')} whole, ${problems.length} broken.`);
}
