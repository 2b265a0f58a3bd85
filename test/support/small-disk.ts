import { spawnSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, type TestContext } from 'vitest';
import { startProcess } from './cli.js';
import { need } from './needs.js';
import { serverHome } from './postgres-server.js';

const MEGABYTES = 24;
const ROOT = process.getuid?.() === 0;
const UNSHARE = ROOT ? ['--mount'] : ['--mount', '--map-root-user'];

/** A tmpfs that can really be filled. It is in a private mount namespace, which ends with the test. */
export async function smallDisk(context: Pick<TestContext, 'skip'>) {
  const mounts = spawnSync('unshare', [...UNSHARE, 'mount', '-t', 'tmpfs', 'tmpfs', tmpdir()]).status === 0;
  need(
    context,
    mounts,
    'A tmpfs cannot be mounted in a private namespace: that takes Linux, and user namespaces or root',
  );
  const { dir, runAs } = serverHome();
  onTestFinished(() => rmSync(dir, { recursive: true, force: true }));
  // PostgreSQL reaches the disk through the holder's entry in /proc, so the two must have one user.
  const [owner, asOwner] = ROOT
    ? [`,uid=${runAs.uid}`, `setpriv --reuid ${runAs.uid} --regid ${runAs.gid} --clear-groups`]
    : ['', ''];
  const script = `mount -t tmpfs -o size=${MEGABYTES}m,mode=700${owner} tmpfs "$0" && exec ${asOwner} cat`;
  const { child, shown } = startProcess('unshare', [...UNSHARE, 'sh', '-c', script, dir], { input: null });
  child.stdin.write('mounted\n');
  await shown(/^mounted/);
  const outside = `/proc/${child.pid}/root${dir}`;
  const filler = join(outside, 'filler');
  return {
    /** Its path for a program that is run through `enter`. */
    inside: dir,
    enter: [
      'nsenter',
      `--target=${child.pid}`,
      '--mount',
      '--wd=.',
      ...(ROOT ? [] : ['--user', '--preserve-credentials']),
    ],
    /** Its path for any other program. SQLite cannot use this one, since it resolves links by itself. */
    outside,
    fill: () => expect(() => writeFileSync(filler, Buffer.alloc(MEGABYTES * 2 ** 20))).toThrow('ENOSPC'),
    free: () => rmSync(filler),
  };
}
