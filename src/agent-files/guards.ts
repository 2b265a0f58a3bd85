import { z } from 'zod';
import { DETECTORS, type SensitiveKind } from '../tool/detectors.js';
import { STAGES } from '../tool/reach.js';
import { count, flag, keys, names, text } from './fields.js';
import { model } from './models.js';

const kinds = Object.keys(DETECTORS).filter((kind): kind is SensitiveKind => kind in DETECTORS);
const stage = z.enum(STAGES);
const on = z.union([stage, z.array(stage)]);
const common = { name: text, tools: names };
const objecting = { ...common, action: z.enum(['block', 'ask']), reason: text };

export const guardrail = z
  .union([
    keys(
      { ...common, on, patterns: z.record(z.string(), text) },
      { redact: z.union([z.literal(true), z.array(z.enum(kinds))]) },
    ),
    keys({ ...objecting, ignoreCase: flag, replace: z.string() }, { pattern: z.union([text, names]), on }),
    keys({ ...objecting, action: z.enum(['block', 'ask', 'cut']) }, { maxChars: count, on }),
    keys(objecting, { schema: z.record(z.string(), z.json()), on }),
    keys({ ...objecting, model }, { judge: text, on }),
  ])
  .meta({ id: 'guardrail' });

const bound = keys({}, { bound: text });
const scope = keys(
  { tools: names, equals: z.union([text, z.number(), z.boolean(), bound]), under: z.union([text, bound]) },
  { argument: text },
);

export const policy = keys({
  allow: names,
  deny: names,
  ask: names,
  scopes: z.array(scope),
  whenTainted: z.enum(['ask', 'deny']),
}).meta({ id: 'policy', description: 'What the agent, and every child of it, may do with tools.' });
