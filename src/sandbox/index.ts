export type {
  Command,
  CommandResult,
  Language,
  LimitName,
  ProxiedRequest,
  Sandbox,
  SandboxBackend,
  SandboxLimits,
  SandboxNetwork,
  SandboxSpec,
  SuspendedSandbox,
} from './backend.js';
export { bubblewrap } from './bubblewrap.js';
export { gvisor } from './gvisor.js';
export type { KubernetesOptions } from './kubernetes/options.js';
export { kubernetes } from './kubernetes.js';
export type { LinuxOptions } from './linux/system.js';
export { type QuickJsOptions, quickjs } from './quickjs.js';
export { sandboxTools } from './tools/index.js';
export type { BackendName, SandboxToolsOptions, Seed } from './tools/options.js';
export type { FileEntry } from './workspace/file-entry.js';
export type { SessionFiles } from './workspace/session-files.js';
