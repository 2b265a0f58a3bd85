import { agent, board, type Definition, type ModelSpec, schedule, tool } from 'perdure';
import { z } from 'zod';

export type Models = Record<'planner' | 'researcher' | 'writer' | 'reviewer' | 'publisher', ModelSpec>;

/** Where a digest goes. Posting twice would show it twice, so it can be asked what it has been sent. */
export interface Outlet {
  post(key: string, text: string): void;
  has(key: string): boolean;
}

const FIGURES = {
  sales: 'Sales rose 4%, to 1,300 orders.',
  support: 'Support closed 212 tickets, and 9 are open.',
};

/** A schedule that has a team write and publish a digest each weekday, for one dollar a day at most. */
export function digestTeam(models: Models, outlet: Outlet): { morning: Definition; newsroom: Definition } {
  const lookUp = tool({
    name: 'look_up',
    description: "Read a department's latest figures.",
    input: z.object({ department: z.enum(['sales', 'support']) }),
    effect: 'read',
    execute: ({ department }) => FIGURES[department],
  });
  const publish = tool({
    name: 'publish',
    description: 'Send the digest to its readers.',
    input: z.object({ text: z.string() }),
    returnDirect: true,
    execute({ text }, { idempotencyKey }) {
      outlet.post(idempotencyKey, text);
      return text;
    },
    reconcile: ({ text }, { idempotencyKey }) =>
      outlet.has(idempotencyKey) ? { done: true, result: text } : { done: false },
  });
  const member = (
    name: keyof Models,
    instructions: string,
    tools: Parameters<typeof agent>[0]['tools'] = [],
  ): Definition => agent({ name, model: models[name], instructions, tools });

  const newsroom = board({
    name: 'newsroom',
    roles: {
      planner: member(
        'planner',
        'Add a "researcher" task for each department, a "writer" task that depends on them, and a "publisher" task that depends on that.',
        board.tools(),
      ),
      researcher: member('researcher', 'Look the figures up, and report them in one sentence.', [lookUp]),
      writer: { agent: member('writer', 'Write a short digest from the research.'), review: 'reviewer' },
      reviewer: member('reviewer', 'A digest needs a heading, and only figures from the research.'),
      publisher: member('publisher', 'Publish the digest unchanged.', [publish]),
    },
  });
  const morning = schedule({
    name: 'morning',
    cron: '0 7 * * 1-5',
    timezone: 'Europe/Paris',
    agent: newsroom,
    input: (slot) => `Publish the digest of sales and support for ${slot.toISOString().slice(0, 10)}.`,
    budget: { usd: 1, per: 'day' },
  });
  return { morning, newsroom };
}
