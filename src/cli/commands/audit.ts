import { InvalidArgumentError, Option } from 'commander';
import { readTextFile } from '../../files/text-file.js';
import { PerdureError } from '../../kernel/errors.js';
import { isRecord } from '../../kernel/json.js';
import type { AuditFilter } from '../../runtime/audit.js';
import type { AuditHead, AuditVerdict } from '../../runtime/audit-verify.js';
import { AUDIT_KINDS, type AuditEntry } from '../../trace/audit.js';
import { auditCsv } from '../../trace/audit-csv.js';
import { EXIT } from '../exit.js';
import { type AddCommand, jsonOrText } from '../flags.js';
import { withOperations } from '../open.js';
import { flushed, note, print, printJson, write } from '../output.js';
import { count, oneLine, printable, table } from '../text.js';

const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };

const UNANCHORED = `Whoever can write to the store could also have rewritten a log with all its hashes, cut it along with
its head, or removed it whole. To rule that out from now on, keep the output of "perdure audit verify --json"
somewhere else, and pass it to --against.`;

export const audit: AddCommand = (program, globals) => {
  const command = program.command('audit').description('Tell who did what, when, and who allowed it');
  command
    .command('list', { isDefault: true })
    .description('Print the entries, oldest first; with --json, as JSON Lines (the default command)')
    .option('--session <id>', 'only this session and its children')
    .option('--tool <name>', 'only what concerns this tool')
    .option('--actor <name>', 'only what this person, key or agent did or allowed')
    .addOption(new Option('--kind <kind>').choices(AUDIT_KINDS))
    .option('--since <time>', 'a date, a time with its zone, or an age such as 90m or 7d', moment)
    .option('--until <time>', 'likewise', moment)
    .option('--csv', 'print CSV that is safe to open in a spreadsheet')
    .action(({ csv, ...filter }: AuditFilter & { csv?: boolean }) =>
      withOperations(globals, async (tenant) => {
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
      const verdict = await withOperations(globals, (tenant) => tenant.audit.verify({ session, anchors }));
      if (!verdict.ok) process.exitCode = EXIT.failed;
      if (globals.json) return printJson(verdict);
      showVerdict(verdict);
      if (verdict.ok) note(anchors ? `All ${count(anchors.length, 'anchor')} held.` : UNANCHORED);
    });
};

export function moment(text: string): number {
  const [, amount, unit = ''] = /^(\d{1,6})([smhd])$/.exec(text) ?? [];
  const iso = /^\d{4}-\d\d-\d\d(T[\d:.]+(Z|[+-]\d\d:\d\d))?$/.test(text) ? Date.parse(text) : Number.NaN;
  const ms = amount ? Math.max(0, Date.now() - Number(amount) * (UNIT_MS[unit] ?? 0)) : iso;
  if (!Number.isNaN(ms)) return ms;
  throw new InvalidArgumentError('Write it as 2027-01-31, 2027-01-31T09:00Z, or an age such as 90m, 12h or 7d.');
}

function readAnchors(path: string): AuditHead[] {
  const verdict: unknown = jsonOrText(readTextFile(path));
  if (isRecord(verdict) && Array.isArray(verdict.heads)) return verdict.heads;
  throw new PerdureError(
    'invalid_input',
    `${path} is not JSON with a list of "heads". Make it with: perdure audit verify --json`,
  );
}

function entryLine({ time, type, actor, session, tool, args, allowedBy, outcome, reason }: AuditEntry): string {
  const who = [session ?? '-', actor ?? '-'].map((name) => oneLine(name, 60).padEnd(12));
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
