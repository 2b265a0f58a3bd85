import { statSync } from 'node:fs';

// Polling sees alike a save in place, a save by rename, a file that comes into being and a folder that a container mounts.
const POLL_MS = 100;
/** Taken before ./reads.ts wraps it. */
const stat = statSync;

/** Differs whenever the file does. It is empty if there is no file. */
export function versionOf(path: string): string {
  try {
    const stats = stat(path, { throwIfNoEntry: false });
    return stats?.isFile() ? `${stats.ino} ${stats.size} ${stats.mtimeMs}` : '';
  } catch {
    return '';
  }
}

/** Calls `changed` when any of `files`, which maps paths to versions, differs, and a save that is under way has ended. */
export function watchFiles(files: Map<string, string>, changed: (path: string) => void): () => void {
  let before = '';
  const timer = setInterval(() => {
    const differing = [...files].flatMap(([path, known]) => {
      const version = versionOf(path);
      return version === known ? [] : { path, version };
    });
    const now = JSON.stringify(differing);
    const isQuiet = now === before;
    before = now;
    if (!isQuiet || !differing[0]) return;
    for (const { path, version } of differing) files.set(path, version);
    changed(differing[0].path);
  }, POLL_MS);
  return () => clearInterval(timer);
}
