import { buffer } from 'node:stream/consumers';
import { PerdureError } from '../../kernel/errors.js';
import { WORKSPACE_MEMO } from '../../store/contents/contents.js';
import type { ToolCall } from '../../tool/tool.js';
import type { Seed } from '../tools/options.js';
import { Quota, type WorkspaceLimits } from './quota.js';
import { readSeed } from './seed.js';
import { type FileNode, MOUNT, type Name, type Node, nameOf, nodeAt, resolve, withNode } from './tree.js';
import { NO_REVISION, type Revision, Workspaces } from './workspaces.js';

export interface WorkspaceSettings {
  limits: WorkspaceLimits;
  seed?: Seed;
}

/** So that a turn's calls do not each read the manifests again. It goes when the session leaves this worker. */
const latest = new WeakMap<ToolCall['turn'], Revision>();

/** The session's files, as one tool call finds and leaves them. They change only if the call's result commits. */
export class CallFiles {
  readonly workspaces: Workspaces;
  readonly limits: WorkspaceLimits;
  readonly #call: ToolCall;
  #revision = NO_REVISION;

  private constructor(call: ToolCall, limits: WorkspaceLimits) {
    this.workspaces = new Workspaces(call.database, call.turn.session);
    this.limits = limits;
    this.#call = call;
  }

  static async open(call: ToolCall, { limits, seed }: WorkspaceSettings): Promise<CallFiles> {
    const files = new CallFiles(call, limits);
    const id = call.memo.get(WORKSPACE_MEMO);
    if (typeof id === 'string') {
      const known = latest.get(call.turn);
      files.#revision = known?.id === id ? known : await files.workspaces.load(id);
      latest.set(call.turn, files.#revision);
    } else if (seed) {
      const draft = files.workspaces.draft(NO_REVISION);
      const options = { limits, signal: call.signal, store: call.database.location };
      files.advance(await draft.finish(await readSeed(seed, draft, options)));
    }
    return files;
  }

  get revision(): Revision {
    return this.#revision;
  }

  advance(revision: Revision): void {
    if (revision.id !== undefined && revision.id !== this.#revision.id)
      this.#call.memo.set(WORKSPACE_MEMO, revision.id);
    this.#revision = revision;
    latest.set(this.#call.turn, revision);
  }

  find(given: string): { path: Name[]; node: Node | undefined } {
    const path = resolve(this.#revision.root, nameOf(given), MOUNT);
    return { path, node: nodeAt(this.#revision.root, path) };
  }

  read(file: FileNode): Promise<Buffer> {
    return buffer(this.workspaces.chunks([file]));
  }

  /** Makes the folders on the way, and keeps the mode of a file that it replaces. */
  async write(given: string, data: Buffer): Promise<void> {
    const { path, node } = this.find(given);
    if (node?.kind === 'folder' || given.endsWith('/'))
      throw new PerdureError('invalid_input', `${JSON.stringify(given)} is a folder. Name a file.`);
    const old = node?.kind === 'file' ? node : undefined;
    // Python and make tell by whole seconds that a file has changed.
    const modifiedMs = Math.max(Date.now(), 1000 * (Math.floor((old?.modifiedMs ?? 0) / 1000) + 1));
    const stats = { mode: old?.mode ?? 0o644, modifiedMs };
    const { root } = this.#revision;
    new Quota(this.limits).addAll(withNode(root, path, { kind: 'file', ...stats, size: data.length, chunks: [] }));
    const draft = this.workspaces.draft(this.#revision);
    this.advance(await draft.finish(withNode(root, path, await draft.addFile([data], stats))));
  }
}
