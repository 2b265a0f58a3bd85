import { isRecord } from '../kernel/json.js';
import { checkKeys, misconfigured } from '../kernel/options.js';
import type { SandboxLimits, SandboxSpec } from './backend.js';
import { DEFAULT_LIMITS } from './limits.js';
import { readNetwork } from './network/proxy.js';

export type SandboxSpecOptions = Omit<SandboxSpec, 'limits'> & { limits?: Partial<SandboxLimits> };

const SUBJECT = 'Sandbox';
/** Timers cannot count further. */
const MAX_SECONDS = 2_000_000;

/** Checks what a user wrote, and fills in the default limits. */
export function sandboxSpec({ limits = {}, network, env = {} }: SandboxSpecOptions = {}): SandboxSpec {
  checkKeys(`${SUBJECT} limits`, limits, Object.keys(DEFAULT_LIMITS));
  const given = Object.entries(limits).filter(([, value]) => value !== undefined);
  for (const [name, value] of given) {
    if (name === 'timeoutSeconds') checkSeconds(`limits.${name}`, value);
    else checkCount(`limits.${name}`, value, 1);
  }
  if (!isRecord(env)) throw misconfigured(SUBJECT, '"env" must be an object of strings.');
  for (const [name, value] of Object.entries(env)) {
    if (!/^[A-Za-z_]\w*$/.test(name) || typeof value !== 'string' || value.includes('\0'))
      throw misconfigured(SUBJECT, `the variable "${name}" needs a name like MY_NAME, and text as its value.`);
  }
  if (network !== undefined) readNetwork(network);
  return { limits: { ...DEFAULT_LIMITS, ...Object.fromEntries(given) }, network, env };
}

export function checkCount(option: string, value: number, least: number): void {
  if (Number.isSafeInteger(value) && value >= least) return;
  throw misconfigured(SUBJECT, `"${option}" is ${String(value)}, but must be a whole number, ${least} or more.`);
}

export function checkSeconds(option: string, value: number): void {
  if (typeof value === 'number' && value > 0 && value <= MAX_SECONDS) return;
  throw misconfigured(SUBJECT, `"${option}" is ${String(value)}, but must be above 0 and at most ${MAX_SECONDS}.`);
}
