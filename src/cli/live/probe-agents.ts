import { randomInt } from 'node:crypto';
import { agent } from '../../agent/agent.js';
import type { Definition } from '../../definition/definition.js';
import type { ModelOptions } from '../../model/types.js';
import { tool } from '../../tool/tool.js';
import type { Shapes } from './shapes.js';

export const GAUGE_TOOL = 'read_gauge';
export const GAUGE_QUESTION = `Call ${GAUGE_TOOL} once, for the north station. Then tell me the level that it gave, in digits.`;
export const SHAPES_QUESTION = 'This is a test of the connection. Give the shortest reply that you can.';
/** The call, the answer, and one more for a reply that is sent back as malformed. */
export const GAUGE_STEPS = 3;

const PLACES = ['north', 'south', 'east', 'west', 'upper', 'lower', 'middle'];
const SKIES = ['clear', 'dark', 'gray', 'bright', 'low'];
const WATERS = ['calm', 'high', 'cold', 'fast', 'slow', 'brown', 'deep', 'still', 'warm', 'rough', 'green'];

/**
 * An agent whose one tool returns `level`, which no model can guess. Its instructions are padded to `words` words. They
 * are common ones, so any tokenizer makes at least one token of each, and not much more.
 */
export function gaugeAgent(model: ModelOptions, words: number): { definition: Definition; level: string } {
  const level = String(randomInt(100, 1000));
  const gauge = tool({
    name: GAUGE_TOOL,
    description: 'Gives the level of the river at a station, in centimetres.',
    input: { type: 'object', properties: { station: { type: 'string', description: 'By default, north.' } } },
    effect: 'read',
    execute: () => `The level is ${level} centimetres.`,
  });
  // A first line of its own keeps an earlier check's cache from counting for this one.
  const lines = [
    `You keep river log ${randomInt(1e9)}. The old entries below do not matter. Use your tool, and be brief.`,
  ];
  for (let index = 0, written = 0; written < words; index++) {
    const [place, sky, water] = [PLACES, SKIES, WATERS].map((choices) => choices[index % choices.length]);
    const line = `At the ${place} station the sky was ${sky} and the water was ${water} for most of the day.`;
    lines.push(line);
    written += line.split(' ').length;
  }
  const instructions = lines.join('\n');
  const limits = { steps: GAUGE_STEPS };
  return { definition: agent({ name: 'doctor', model, instructions, tools: [gauge], limits }), level };
}

/** An agent that sends another's schemas in one request. It has no tool of its own, so it runs no call that the model makes. */
export function shapesAgent(model: ModelOptions, shapes: Shapes): Definition {
  return agent({
    name: 'doctor',
    model,
    providerTools: shapes.providerTools,
    limits: { steps: 1 },
    hooks: { beforeModel: ({ request }) => ({ request: { ...request, ...shapes.request } }) },
  });
}
