import type { BaseArtifactService, BaseCredentialService, BaseMemoryService, BasePlugin, RunConfig } from '@google/adk';
import type { AdapterOptions } from '../adapter.js';

export interface AdkOptions extends AdapterOptions {
  plugins?: BasePlugin[];
  /** The state that each session starts with. */
  state?: Record<string, unknown>;
  runConfig?: RunConfig;
  artifactService?: BaseArtifactService;
  memoryService?: BaseMemoryService;
  /** Holds the credentials that tools request, since an answer to a request would be logged. */
  credentialService?: BaseCredentialService;
  /** The workflow nodes and remote agents that may run again after a crash, or `true` for all. Any other is then in doubt. */
  repeatable?: readonly string[] | true;
}
