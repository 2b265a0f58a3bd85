// Fetches the cluster's programs into .cache/k8s. Debian's are unpacked there, not installed, so no service starts.
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { run } from './command.js';

const CONDA = [
  ...['server', 'node', 'client'].map((part) => `kubernetes-${part}=1.34`),
  ...['kubernetes-helm', 'etcd', 'coredns', 'prometheus'],
];
const DEBIAN = [
  ...['containerd', 'runc', 'containernetworking-plugins', 'busybox-static', 'buildah', 'nftables'],
  ...['libnftables1', 'libnftnl11', 'libxtables12', 'libjansson4', 'libgpgme11', 'libassuan0', 'libdevmapper1.02.1'],
];

export const repository = resolve(import.meta.dirname, '../..');
const cache = join(repository, '.cache/k8s');
const conda = join(cache, 'conda');
export const debian = join(cache, 'debian');

export const toolsEnv = {
  PATH: [`${conda}/bin`, `${debian}/usr/bin`, `${debian}/usr/sbin`, '/usr/sbin:/usr/bin:/sbin:/bin'].join(':'),
  LD_LIBRARY_PATH: `${debian}/usr/lib/x86_64-linux-gnu:${debian}/lib/x86_64-linux-gnu`,
};

export async function fetchTools() {
  const done = join(
    cache,
    createHash('sha256')
      .update([...CONDA, ...DEBIAN].join())
      .digest('hex'),
  );
  if (existsSync(done)) return;
  const debs = join(cache, 'debs');
  rmSync(cache, { recursive: true, force: true });
  mkdirSync(debs, { recursive: true });
  await run(['micromamba', 'create', '--yes', '--prefix', conda, '--channel', 'conda-forge', ...CONDA]);
  await run(['apt-get', 'download', ...DEBIAN], { cwd: debs });
  for (const deb of readdirSync(debs)) await run(['dpkg', '--extract', join(debs, deb), debian]);
  rmSync(debs, { recursive: true });
  writeFileSync(done, '');
}
