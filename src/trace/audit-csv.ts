import type { AuditEntry } from './audit.js';

const TEXT_COLUMNS = ['kind', 'type', 'actor', 'sessionId', 'tool', 'allowedBy', 'outcome', 'reason'] as const;

/** Audit entries as the records of an RFC 4180 file, each with its line break. `args` is JSON. */
export async function* auditCsv(entries: AsyncIterable<AuditEntry>): AsyncGenerator<string> {
  yield `${['time', 'seq', ...TEXT_COLUMNS, 'args']}\r\n`;
  for await (const entry of entries) {
    const texts = [...TEXT_COLUMNS.map((name) => entry[name]), entry.args === null ? null : JSON.stringify(entry.args)];
    yield `${[new Date(entry.time).toISOString(), entry.seq, ...texts.map(cell)]}\r\n`;
  }
}

/** A spreadsheet runs a cell that starts like a formula, quoted or not. An apostrophe before it makes it text. */
function cell(text: string | null): string {
  if (text === null) return '';
  const inert = /^(?:[\s\p{C}]*[=+\-@＝＋－＠]|['\t\r\n])/u.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}
