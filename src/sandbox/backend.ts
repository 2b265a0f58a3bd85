import type { Credentials } from '../net/credentials.js';
import type { NetworkRules } from '../net/guard.js';

export type Language = 'shell' | 'python' | 'javascript';

/** What one sandbox may use. Time and output are counted for each command. */
export interface SandboxLimits {
  timeoutSeconds: number;
  memoryMb: number;
  /** Threads count too. */
  processes: number;
  /** The workspace. Scratch space in `/tmp` is memory. */
  diskMb: number;
  /** Standard output and standard error together. */
  outputBytes: number;
}

export type LimitName = 'time' | 'memory' | 'processes' | 'disk' | 'output';

export interface SandboxNetwork extends NetworkRules {
  /**
   * What the proxy adds, by origin, such as `{ 'https://api.example.com': { bearer: '…' } }`.
   * Code calls `http://api.example.com`, and the proxy makes the encrypted request.
   */
  credentials?: Readonly<Record<string, Omit<Credentials, 'query'>>>;
}

export interface SandboxSpec {
  limits: SandboxLimits;
  /** Without it, there is no network at all. */
  network?: SandboxNetwork;
  /** Variables for the code to read. None of the host's are passed on. */
  env?: Readonly<Record<string, string>>;
}

/** A shell command or a program. It starts in the workspace, with nothing on standard input. */
export interface Command {
  language: Language;
  source: string;
  /** Can only shorten the sandbox's own limit. */
  timeoutSeconds?: number;
  signal?: AbortSignal;
}

/** One request that reached the proxy. */
export interface ProxiedRequest {
  method: string;
  /** A URL without its query, or `host:port` for a tunnel. */
  target: string;
  /** Absent if the command ended before the reply came. */
  status?: number;
  /** Why the proxy did not pass it on. */
  refused?: string;
}

export interface CommandResult {
  /** 128 and the signal's number if one ended it, so 137 if a limit did. */
  exitCode: number;
  stdout: string;
  stderr: string;
  /** The limit that it passed, with words for the model. The output is what came until then. */
  exceeded?: { limit: LimitName; message: string };
  /** Present if the sandbox has a network. */
  requests?: ProxiedRequest[];
}

export interface Sandbox {
  /**
   * A directory on the host, empty at first. Between commands nothing in the sandbox runs, so the host may read and fill
   * it without a race. What it holds is untrusted: links to anywhere, pipes, any name and any mode.
   */
  readonly workspace: string;
  /** False once it was destroyed or has died. */
  readonly alive: boolean;
  /**
   * One at a time. A command that fails or passes a limit is a result. The promise rejects if the signal aborts, the
   * language is not offered, or the sandbox died.
   */
  run(command: Command): Promise<CommandResult>;
  /**
   * Must follow the host's changes to the workspace: it uploads them, or hands them to the sandbox's user. `paths` are
   * relative, and stand for their parent folders too; without them, everything may have changed.
   */
  push?(paths?: readonly string[]): Promise<void>;
  /** Must come before the host reads what a command did. Only a remote sandbox has it. */
  pull?(): Promise<void>;
  /** Saves the processes' memory and ends this sandbox, even if it fails. */
  suspend?(): Promise<SuspendedSandbox>;
  /** Ends every process and removes the workspace. It can be called twice. */
  destroy(): Promise<void>;
}

/** Holds disk space only. Call one of the two, once. */
export interface SuspendedSandbox {
  /** Gives a sandbox with the same processes and files. If it fails, nothing is left to discard. */
  resume(): Promise<Sandbox>;
  discard(): Promise<void>;
}

/** Makes sandboxes. It holds nothing itself, so several pools can share one. */
export interface SandboxBackend {
  readonly name: string;
  /** What stands between the code and the host, in a few words. */
  readonly isolation: string;
  readonly languages: readonly Language[];
  /** Whether background processes and Python's variables last from one command to the next. */
  readonly keepsProcesses: boolean;
  /** Rejects with `missing_package` or `invalid_config` if it cannot isolate here. It never settles for less. */
  create(spec: SandboxSpec): Promise<Sandbox>;
}
