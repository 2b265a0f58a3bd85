// Builds deploy/Dockerfile and deploy/agents/Dockerfile with Buildah. No registry is asked for the Node image that
// they start from: this machine's own Node and npm stand in for it.
import { cpSync, mkdirSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { importImage, saveImage } from './cluster-images.js';
import { createNamespaces, inside, type Namespaces } from './cluster-namespaces.js';
import { repository } from './cluster-tools.js';
import { run } from './command.js';

export const IMAGE = { repository: 'localhost/agents', tag: 'test' };

// Buildah starts itself again without its environment, so its libraries must be in the loader's cache.
const PREPARE = `
  for folder in /run /var/lib /var/tmp /var/cache; do mount -t tmpfs tmpfs $folder; done
  ldconfig -X -C /run/ld.so.cache $(echo $LD_LIBRARY_PATH | tr : ' ')
  mount --bind /run/ld.so.cache /etc/ld.so.cache
`;

async function saveNodeImage(archive: string) {
  const npm = realpathSync((await run(['sh', '-c', 'command -v npm'])).trim());
  const registry = (await run(['npm', 'config', 'get', 'registry'])).trim();
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  await saveImage(archive, 'localhost/node:test', {
    programs: [process.execPath],
    paths: [join(npm, '../..'), ...(certificates ? [certificates] : [])],
    script: `
      mkdir -p opt/bin home/node root && ln -s ${process.execPath} opt/bin/node && ln -s ${npm} opt/bin/npm
      echo node:x:1000:1000::/home/node:/bin/sh >> etc/passwd`,
    config: {
      Env: [
        'PATH=/opt/bin:/bin',
        `npm_config_registry=${registry}`,
        'npm_config_update_notifier=false',
        ...(certificates ? [`NODE_EXTRA_CA_CERTS=${certificates}`] : []),
      ],
    },
  });
}

/** The flags that put a fresh `npm pack` in place of the Dockerfile's first stage, which takes minutes. */
async function packedTarball(folder: string) {
  mkdirSync(folder);
  await run(['npm', 'pack', '--ignore-scripts', '--pack-destination', folder], { cwd: repository });
  return [`--build-context=package=${folder}`];
}

/** Gives the node the sample image, with the files of test/k8s/agents added to its agents/ folder. */
export async function loadPerdureImage(cluster: Namespaces) {
  const name = `${IMAGE.repository}:${IMAGE.tag}`;
  const builder = await createNamespaces({ network: false });
  const at = (path: string) => join(builder.folder, path);
  const buildah = (command: string, ...args: string[]) =>
    run(inside(builder, ['buildah', '--storage-driver=overlay', command, '--signature-policy=policy.json', ...args]));
  const build = (...args: string[]) => buildah('build', '--isolation=chroot', '--pull-never', ...args);
  try {
    await run(inside(builder, ['sh', '-ec', PREPARE]));
    writeFileSync(at('policy.json'), JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
    await saveNodeImage(at('node.tar'));
    await buildah('pull', 'docker-archive:node.tar');

    const source = process.env.PERDURE_TEST_FULL_BUILD ? [] : await packedTarball(at('package'));
    const dockerfile = `--file=${repository}/deploy/Dockerfile`;
    await build(dockerfile, '--build-arg=NODE_IMAGE=localhost/node:test', '--tag=perdure', ...source, repository);

    cpSync(join(repository, 'deploy/agents'), at('agents'), { recursive: true });
    cpSync(join(repository, 'test/k8s/agents'), at('agents'), { recursive: true });
    await build('--build-arg=PERDURE_IMAGE=localhost/perdure', `--tag=${name}`, 'agents');

    const archive = join(cluster.folder, 'perdure.tar');
    await buildah('push', name, `docker-archive:${archive}:${name}`);
    await importImage(cluster, archive);
    rmSync(archive);
  } finally {
    await builder.close();
  }
}
