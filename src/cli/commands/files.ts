import { Option } from 'commander';
import type { Client } from '../../client/client.js';
import { segment } from '../../client/http.js';
import { PerdureError } from '../../kernel/errors.js';
import type { FileEntry, TimedEntry } from '../../sandbox/workspace/file-entry.js';
import type { SessionFiles } from '../../sandbox/workspace/session-files.js';
import { type AddCommand, type Globals, wholeNumber } from '../flags.js';
import { withTenant } from '../open.js';
import { flushed, note, print, printJson, warn, write } from '../output.js';
import { count, escapeControls, printable, table } from '../text.js';

type Flags = { at?: number; out?: string; cat?: boolean };

export const files: AddCommand = (program, globals) => {
  program
    .command('files')
    .description("List the files in a session's workspace, or copy them out")
    .argument('<session>')
    .argument('[path]', 'a file or folder in it')
    .option('--at <seq>', 'as they were at this event', wholeNumber)
    .option('--out <folder>', 'copy them into a new or empty folder')
    .addOption(new Option('--cat', 'write one file to standard output').conflicts('out'))
    .action((id: string, path: string | undefined, { at, out, cat }: Flags) =>
      withTenant(globals, async (tenant) => {
        const workspace = 'request' in tenant ? await remoteFiles(tenant, id, at) : await tenant.files(id, { at });
        if (out !== undefined) return copy(globals, workspace, path, out);
        if (cat) return show(globals, workspace, path);
        const entries = workspace.list(path);
        if (globals.json) printJson(entries);
        else if (entries.length > 0) print(table(entries.map(rowOf)));
        else note('There are no files.');
      }),
    );
};

/** The server's listing is made into a tree here, so that a copy takes the same care with links as on a store. */
async function remoteFiles(client: Client, id: string, given: number | undefined): Promise<SessionFiles> {
  const { listedFiles } = await import('../../sandbox/workspace/listed-files.js');
  const path = `/v1/sessions/${segment(id)}/files`;
  const { at, files } = await client.request<{ at: number; files: TimedEntry[] }>('GET', path, {
    query: { at: given },
  });
  return listedFiles(files, (await client.files(id, { at })).read);
}

async function copy(globals: Globals, workspace: SessionFiles, path: string | undefined, out: string): Promise<void> {
  const result = await workspace.copy(out, path);
  if (globals.json) return printJson({ path: out, ...result });
  for (const link of result.skipped) warn(`Left out the link ${nameOf(link)}, which leads to nothing in the copy.`);
  note(`Copied ${count(result.copied, 'item')} to ${printable(out)}.`);
}

async function show(globals: Globals, workspace: SessionFiles, path: string | undefined): Promise<void> {
  if (path === undefined || globals.json)
    throw new PerdureError('invalid_input', '--cat needs the path of a file, and does not go with --json.');
  const decoder = new TextDecoder();
  for await (const chunk of workspace.read(path)) {
    // A pipe gets the very bytes. A terminal would obey them.
    write(process.stdout.isTTY ? printable(decoder.decode(chunk, { stream: true })) : chunk);
    if (!(await flushed())) return;
  }
}

function rowOf(entry: FileEntry): string[] {
  return [entry.mode?.toString(8).padStart(3, '0') ?? 'link', String(entry.size ?? ''), nameOf(entry)];
}

function nameOf({ path, kind, target }: FileEntry): string {
  const name = kind === 'link' ? `${path} -> ${target}` : kind === 'folder' ? `${path}/` : path;
  return escapeControls(name).replaceAll('\n', '\\n').replaceAll('\t', '\\t');
}
