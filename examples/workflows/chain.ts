// Each agent works on what the one before it wrote.
//   perdure run examples/workflows/chain.ts "tide pools"
import { agent, workflow } from 'perdure';
import { z } from 'zod';
import { modelOr } from './model.js';

const outliner = agent({
  name: 'outliner',
  instructions: 'Outline a short article on the topic.',
  model: modelOr((topic) => `Outline of ${topic}`),
});

const author = agent({
  name: 'author',
  instructions: 'Write the article that this outline describes.',
  model: modelOr((outline) => `Article from: ${outline}`),
});

export default workflow({
  name: 'chain',
  input: z.string(),
  uses: [outliner, author],
  async run(ctx, topic) {
    const outline = await ctx.run('outline', outliner, topic);
    return ctx.run('write', author, outline);
  },
});
