import { checkChoice, misconfigured } from '../../kernel/options.js';
import type { SandboxBackend } from '../backend.js';
import { bubblewrap } from '../bubblewrap.js';
import { gvisor } from '../gvisor.js';
import { kubernetes } from '../kubernetes.js';
import { quickjs } from '../quickjs.js';
import { type BackendName, type SandboxToolsOptions, SUBJECT } from './options.js';

const BY_NAME: Record<BackendName, (options: SandboxToolsOptions) => SandboxBackend> = {
  bubblewrap: () => bubblewrap(),
  gvisor: () => gvisor(),
  quickjs: () => quickjs(),
  kubernetes: (options) => kubernetes(options.kubernetes ?? {}),
};

export function backendOf(options: SandboxToolsOptions): SandboxBackend {
  const { backend = 'bubblewrap' } = options;
  if (typeof backend === 'object' && typeof backend?.create === 'function') return backend;
  if (typeof backend !== 'string')
    throw misconfigured(SUBJECT, `"backend" must be a name or a back end, as in 'gvisor' or gvisor().`);
  checkChoice(SUBJECT, 'backend', backend, Object.keys(BY_NAME));
  return BY_NAME[backend](options);
}
