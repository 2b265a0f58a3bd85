// Images for a cluster that has no registry, put together from this machine's own programs.
import { createHash } from 'node:crypto';
import { createReadStream, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { inside, type Namespaces } from './cluster-namespaces.js';
import { debian } from './cluster-tools.js';
import { run } from './command.js';

export interface Image {
  /** Programs, copied to the same path with the libraries that they load. */
  programs?: string[];
  /** Files and folders, copied to the same path. */
  paths?: string[];
  /** Shell commands, run in the image's root folder. */
  script?: string;
  /** As in the OCI image specification: Entrypoint, User and so on. */
  config?: object;
}

/** A shell and the usual commands. Every image starts from these. */
const SHELL = `
  mkdir -p bin etc tmp usr/bin usr/local/bin && chmod 1777 tmp
  cp ${debian}/bin/busybox bin/
  for command in $(bin/busybox --list | grep -vx busybox); do ln -s busybox bin/$command; done
  ln -s /bin/busybox usr/bin/env
  echo root:x:0:0::/root:/bin/sh > etc/passwd
  echo root:x:0: > etc/group
`;

async function fillRoot(root: string, { programs = [], paths = [], script = '' }: Image) {
  const linked = programs.length > 0 ? await run(['ldd', ...programs]) : '';
  const libraries = linked.match(/\/\S+(?= \(0x)/g) ?? [];
  await run(['sh', '-ec', SHELL], { cwd: root });
  for (const path of new Set([...paths, ...programs, ...libraries])) {
    await run(['cp', '--recursive', '--dereference', '--parents', path, root]);
  }
  await run(['sh', '-ec', script], { cwd: root });
}

/** Writes an image of one layer to `archive`, in the format of `docker save`. */
export async function saveImage(archive: string, name: string, image: Image) {
  const cwd = mkdtempSync(join(tmpdir(), 'perdure-image-'));
  try {
    mkdirSync(join(cwd, 'root'));
    await fillRoot(join(cwd, 'root'), image);
    await run(['tar', '--create', '--file=layer.tar', '--directory=root', '.'], { cwd });
    const hash = createHash('sha256');
    for await (const chunk of createReadStream(join(cwd, 'layer.tar'))) hash.update(chunk);
    const config = {
      os: 'linux',
      architecture: 'amd64',
      config: { Env: ['PATH=/usr/local/bin:/usr/bin:/bin'], ...image.config },
      rootfs: { type: 'layers', diff_ids: [`sha256:${hash.digest('hex')}`] },
      history: [{}],
    };
    const manifest = [{ Config: 'config.json', RepoTags: [name], Layers: ['layer.tar'] }];
    writeFileSync(join(cwd, 'config.json'), JSON.stringify(config));
    writeFileSync(join(cwd, 'manifest.json'), JSON.stringify(manifest));
    await run(['tar', '--create', `--file=${archive}`, 'manifest.json', 'config.json', 'layer.tar'], { cwd });
  } finally {
    rmSync(cwd, { recursive: true, force: true });
  }
}

export async function importImage(cluster: Namespaces, archive: string) {
  await run(inside(cluster, ['ctr', '--namespace=k8s.io', 'images', 'import', archive]));
}

/** Makes an image and gives it to the node. Name it `localhost/NAME:TAG`, and never with the tag `latest`. */
export async function loadImage(cluster: Namespaces, name: string, image: Image) {
  const archive = join(cluster.folder, `${encodeURIComponent(name)}.tar`);
  await saveImage(archive, name, image);
  await importImage(cluster, archive);
  rmSync(archive);
}
