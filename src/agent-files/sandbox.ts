import { resolve } from 'node:path';
import { z } from 'zod';
import { sandboxTools } from '../sandbox/tools/index.js';
import { seedOf } from '../sandbox/tools/options.js';
import type { Tool } from '../tool/tool.js';
import { count, countOrZero, flag, keys, name, names, positive, text, words } from './fields.js';

const kubernetes = keys({
  namespace: text,
  image: text,
  runtimeClassName: text,
  warmPool: text.describe('An Agent Sandbox warm pool to claim from, instead of an image.'),
  cpus: positive,
  nodeSelector: words,
  imagePullSecrets: names,
  startSeconds: positive,
  lifetimeSeconds: positive,
  kubeconfig: text,
});

const credentials = keys({ bearer: text, basic: keys({}, { user: text, password: text }), headers: words });

export const sandbox = keys({
  name,
  backend: z.enum(['bubblewrap', 'gvisor', 'quickjs', 'kubernetes']),
  kubernetes,
  seed: z
    .union([keys({ exclude: names }, { folder: text }), keys({ ref: text }, { git: text })])
    .describe("A session's first files."),
  approval: z.union([flag, names]),
  limits: keys({ timeoutSeconds: positive, memoryMb: count, processes: count, diskMb: count, outputBytes: count }),
  maxFiles: count,
  network: keys({ privateAddresses: names, credentials: z.record(z.string(), credentials) }, { hosts: names }),
  env: words,
  slots: count,
  warm: countOrZero,
  idleSeconds: positive,
  maxSuspended: countOrZero,
});

/** Paths in the options start from the folder of the file that holds them. */
export function sandboxesIn(all: readonly z.infer<typeof sandbox>[]): (folder: string) => Tool[] {
  return (folder) =>
    all.flatMap(({ seed, kubernetes, ...options }) => {
      const kubeconfig = kubernetes?.kubeconfig && resolve(folder, kubernetes.kubeconfig);
      return sandboxTools({
        ...options,
        seed: seed && seedOf(seed, folder),
        kubernetes: kubernetes && { ...kubernetes, kubeconfig },
      });
    });
}
