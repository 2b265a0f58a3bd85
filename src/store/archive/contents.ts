import { PerdureError } from '../../kernel/errors.js';
import { type Content, ContentWriter, contentOf, readContents, workspaceIn } from '../contents/contents.js';
import type { Dialect, Sql } from '../database.js';
import type { ArchiveLine, LineOf } from './lines.js';

const PAGE_PIECES = 32;

/** The workspace that a line names. Mail can hold the late outcome of a command. */
function workspaceOf(line: ArchiveLine): string | undefined {
  return workspaceIn(line.record === 'event' ? line.data : line.record === 'mail' ? line.body?.data : undefined);
}

/** Gives an export the workspaces that its lines name: each piece once, and before whatever refers to it. */
export class ExportedContents {
  readonly #sql: Sql;
  readonly #written = new Set<string>();

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  async *before(line: ArchiveLine, tenant: string): AsyncGenerator<ArchiveLine> {
    const hash = workspaceOf(line);
    if (hash) yield* this.#lines(tenant, [hash]);
  }

  async *#lines(tenant: string, hashes: readonly string[]): AsyncGenerator<ArchiveLine> {
    for (const wanted = hashes.filter((hash) => !this.#written.has(hash)); wanted.length > 0; ) {
      const page = await readContents(this.#sql, tenant, wanted.splice(-PAGE_PIECES));
      for (const { hash, refs, data } of page.values()) {
        yield* this.#lines(tenant, refs);
        if (this.#written.has(hash)) continue;
        this.#written.add(hash);
        yield { record: 'content', hash, refs: [...refs], base64: data.toString('base64') };
      }
    }
  }
}

/** Checks and stores the workspaces of an import. Each must be whole in the file, whatever the store has. */
export class ImportedContents {
  readonly #open: () => Promise<ContentWriter>;
  readonly #given = new Set<string>();
  readonly #page: Content[] = [];
  #writer: ContentWriter | undefined;

  constructor(sql: Sql, dialect: Dialect, tenant: string) {
    this.#open = () => ContentWriter.open(sql, dialect, tenant);
  }

  async add({ hash, refs, base64 }: LineOf<'content'>): Promise<void> {
    const content = contentOf(Buffer.from(base64, 'base64'), refs);
    if (content.hash !== hash)
      throw new PerdureError('invalid_input', 'This content does not match its hash: it has been changed or damaged.');
    for (const ref of refs) this.#require(ref);
    this.#given.add(hash);
    if (this.#page.push(content) >= PAGE_PIECES) await this.#flush();
  }

  /** Keeps the workspace that the line names, if any, along with the log of `uid`. */
  async pin(line: ArchiveLine, uid: string): Promise<void> {
    const hash = workspaceOf(line);
    if (!hash) return;
    this.#require(hash);
    await (await this.#flush()).pin(uid, hash);
  }

  async #flush(): Promise<ContentWriter> {
    this.#writer ??= await this.#open();
    await this.#writer.add(this.#page.splice(0));
    return this.#writer;
  }

  #require(hash: string): void {
    if (!this.#given.has(hash))
      throw new PerdureError('invalid_input', `Part of a workspace (${hash}) is missing from the lines before this.`);
  }
}
