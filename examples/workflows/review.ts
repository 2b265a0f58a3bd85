// A writer revises until a reviewer accepts. After three rounds a person decides.
//   perdure run examples/workflows/review.ts "our new kettle"
import { agent, workflow } from 'perdure';
import { z } from 'zod';
import { modelOr } from './model.js';

const ROUNDS = 3;

const writer = agent({
  name: 'writer',
  instructions: 'Write a one-line announcement. If there is feedback, act on it.',
  model: modelOr((task) => `Meet ${task.split('\n')[0]}${task.includes('Feedback') ? ', out on Monday' : ''}.`),
});

const reviewer = agent({
  name: 'reviewer',
  instructions: 'Accept the announcement only if it says when the product comes out.',
  output: z.object({ accepted: z.boolean(), feedback: z.string() }),
  model: modelOr((draft) => JSON.stringify({ accepted: draft.includes('out on'), feedback: 'Say when.' })),
});

export default workflow({
  name: 'review',
  input: z.string(),
  uses: [writer, reviewer],
  async run(ctx, subject) {
    let task = subject;
    for (let round = 1; ; round++) {
      const draft = await ctx.run(`write-${round}`, writer, task);
      const { accepted, feedback } = await ctx.run(`review-${round}`, reviewer, draft);
      if (accepted) return draft;
      if (round === ROUNDS) return ctx.ask('decide', `The reviewer still objects to "${draft}". What should it say?`);
      task = `${subject}\nDraft: ${draft}\nFeedback: ${feedback}`;
    }
  },
});
