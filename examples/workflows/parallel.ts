// Several children look at one proposal, two at a time, and another merges their findings.
//   perdure run examples/workflows/parallel.ts "a four-day week"
import { agent, workflow } from 'perdure';
import { z } from 'zod';
import { modelOr } from './model.js';

const ANGLES = ['cost', 'risk', 'benefit'];

const analyst = agent({
  name: 'analyst',
  instructions: 'Assess what you are given, in two sentences.',
  model: modelOr((task) => `Notes on ${task}`),
});

const editor = agent({
  name: 'editor',
  instructions: 'Merge these findings into one recommendation.',
  model: modelOr((findings) => `Merged: ${findings.split('\n').join('; ')}`),
});

export default workflow({
  name: 'parallel',
  input: z.string(),
  uses: [analyst, editor],
  async run(ctx, proposal) {
    const findings = await ctx.map(
      'angles',
      ANGLES,
      (each, angle) => each.run('assess', analyst, `the ${angle} of ${proposal}`),
      { concurrency: 2 },
    );
    return ctx.run('merge', editor, findings.join('\n'));
  },
});
