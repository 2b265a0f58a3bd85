import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import { z } from 'zod';

/** An agent that calls one tool, and answers with what it returned. */
export function clerk(execute: () => unknown, { name = 'clerk', approval = false } = {}) {
  const file = tool({ name: 'file', description: 'File it.', input: z.object({}), approval, execute });
  const model = scriptedModel(({ step, results }) => (step % 2 === 0 ? { tool: 'file' } : results.join()));
  return agent({ name, model, tools: [file] });
}
