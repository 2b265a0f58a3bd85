import { agent, workflow } from 'perdure';

const assistant = agent({
  name: 'assistant',
  model: process.env.MODEL ?? 'openai/gpt-5-mini',
  instructions: 'Answer briefly.',
});

// Needs no model, so it shows that a new installation works before any provider key is set.
const echo = workflow({
  name: 'echo',
  run: async (_context, input) => input,
});

export default [assistant, echo];
