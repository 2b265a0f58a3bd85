import { z } from 'zod';
import { operation } from '../operation.js';
import { By } from '../shapes.js';
import { SWITCH_KINDS } from './api.js';
import { switchesOff, turnSwitch } from './switches.js';

const Subject = z.strictObject({ kind: z.enum(SWITCH_KINDS), name: z.string() });

const Switch = Subject.extend({
  tenant: z.string(),
  by: z.string().nullable(),
  reason: z.string().nullable(),
  time: z.int(),
});

const turning = {
  role: 'admin',
  repeatable: true,
  input: Subject.extend({ reason: z.string().optional(), by: By }),
  output: z.object({ changed: z.boolean() }),
} as const;

export const listSwitches = operation({
  name: 'switches.list',
  http: 'GET /v1/switches',
  role: 'viewer',
  summary: 'List what is off for the tenant.',
  output: z.object({ switches: z.array(Switch) }),
  run: async (context) => ({ switches: await switchesOff(context) }),
});

export const turnOff = operation({
  ...turning,
  name: 'switches.off',
  http: 'POST /v1/switches/off',
  summary: "Turn a tool, an agent or the caller's tenant off, on every worker.",
  audit: 'switch.off',
  run: async (context, subject) => ({ changed: await turnSwitch(context, 'off', subject) }),
});

export const turnOn = operation({
  ...turning,
  name: 'switches.on',
  http: 'POST /v1/switches/on',
  summary: "Turn a tool, an agent or the caller's tenant on, on every worker.",
  audit: 'switch.on',
  run: async (context, subject) => ({ changed: await turnSwitch(context, 'on', subject) }),
});
