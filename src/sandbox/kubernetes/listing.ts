import { constants } from 'node:fs';
import { Quota, type WorkspaceLimits } from '../workspace/quota.js';
import { CHUNK_BYTES, EMPTY, type FolderNode, isName, MOUNT, type Name, type Node } from '../workspace/tree.js';

/**
 * Ends what a command left running, then prints the time and a record for each file. Names can hold any byte but NUL,
 * which BusyBox's `stat` cannot print. No path holds "//", so that ends a record; a link's target follows, by length.
 */
export const LIST = `
while kill -9 -1 2>/dev/null && [ $((tries += 1)) -lt 20 ]; do :; done
cd ${MOUNT} || exit
export LC_ALL=C
find . -mindepth 1 \\( -type d ! -perm -700 -exec chmod u+rwx {} \\; \\) -o \\( -type f ! -perm -400 -exec chmod u+r {} \\; \\)
date +%s
find . -mindepth 1 \\( -type d -o -type f \\) -exec stat -c '%f %s %Y %Z %i|%z|%n//' {} + &&
find . -type l -exec sh -c 'for link do stat -c "%f %s %Y %Z %i||%n//" "$link"; readlink "$link"; done' sh {} +`;

const RECORD = /([\da-f]+) (\d+) (-?\d+) (\d+) (\d+)\|([^|]*)\|\.\/(.*?)\/\/\n/sy;

/** A Pod's workspace. In place of hashes its files have stamps, which change when they are written. */
export interface Listing {
  root: FolderNode;
  paths: Map<Node, Name>;
  bytes: number;
}

/** Reads what `LIST` printed. It comes from beside untrusted code, so each name must lie in a folder listed before. */
export function parseListing(output: Buffer, limits: WorkspaceLimits): Listing {
  const text = output.toString('latin1');
  const nowSeconds = Number.parseInt(text, 10);
  const top = new Map<Name, Node>();
  const folders = new Map([['', top]]);
  const listing = { root: { ...EMPTY, entries: top }, paths: new Map<Node, Name>(), bytes: 0 };
  const quota = new Quota(limits);
  for (let at = text.indexOf('\n') + 1; at < text.length; ) {
    RECORD.lastIndex = at;
    const [whole = '', flags = '', length, modified, changed, inode, changedText = '', path = ''] =
      RECORD.exec(text) ?? [];
    const names = path.split('/');
    const folder = folders.get(names.slice(0, -1).join('/'));
    const name = names.at(-1) ?? '';
    if (!folder || !names.every(isName) || folder.has(name)) throw new Error('its list of files is malformed');
    const [mode, size] = [Number.parseInt(flags, 16), Number(length)];
    const type = mode & constants.S_IFMT;
    at += whole.length;
    quota.add(names.length, type === constants.S_IFREG ? size : 0);
    if (type === constants.S_IFLNK) {
      folder.set(name, { kind: 'link', target: text.slice(at, at + size) });
      at += size + 1;
    } else if (type === constants.S_IFDIR) {
      const entries = new Map<Name, Node>();
      folders.set(path, entries);
      folder.set(name, { kind: 'folder', mode: mode & 0o777, entries });
    } else {
      // Where times are whole seconds, a file written just now could be written again without a trace.
      const unsure = !/\.\d*[1-9]/.test(changedText) && Number(changed) >= nowSeconds - 1;
      const stamp = unsure ? crypto.randomUUID() : `${inode} ${size} ${changedText}`;
      const chunks = Array.from({ length: Math.ceil(size / CHUNK_BYTES) }, () => stamp);
      const node = {
        kind: 'file',
        mode: mode & 0o777,
        size,
        modifiedMs: Math.max(0, Number(modified)) * 1000,
        chunks,
      } as const;
      folder.set(name, node);
      listing.paths.set(node, path);
      listing.bytes += size;
    }
  }
  return listing;
}
