import type { LimitName, SandboxLimits } from '../backend.js';

export interface Job {
  source: string;
  env: Readonly<Record<string, string>>;
  limits: SandboxLimits;
  workspace: string;
  usedBytes: number;
}

export interface Report {
  exitCode: number;
  stdout: string;
  stderr: string;
  limit?: LimitName;
  memoryBytes: number;
}
