import type { ModelSpec } from 'perdure';
import { scriptedModel } from 'perdure/testing';
import type { Models } from './team.js';

const PLAN = [
  { id: 'sales', role: 'researcher', title: 'Find the figures for sales.' },
  { id: 'support', role: 'researcher', title: 'Find the figures for support.' },
  { id: 'draft', role: 'writer', title: 'Write the digest.', dependsOn: ['sales', 'support'] },
  { id: 'publish', role: 'publisher', title: 'Publish the digest.', dependsOn: ['draft'] },
];

/** A dollar cap needs a price. This one is made up. */
function standIn(script: Parameters<typeof scriptedModel>[0]): ModelSpec {
  return { id: scriptedModel(script), price: { input: 1, output: 4 }, maxOutputTokens: 500 };
}

/** The results of earlier tasks, as the board puts them in an assignment. */
function resultsIn(input: string): string[] {
  return input
    .split('\n\n')
    .flatMap((part) => (part.startsWith('Result of') ? part.slice(part.indexOf('\n') + 1) : []));
}

/** They play the models when there is no real one. The writer forgets the heading until the reviewer asks for it. */
export const standIns: Models = {
  planner: standIn([{ tool: 'add_tasks', args: { tasks: PLAN } }, 'The work is planned.']),
  researcher: standIn([
    ({ input }) => ({ tool: 'look_up', args: { department: input.includes('sales') ? 'sales' : 'support' } }),
    ({ results }) => results.join(' '),
  ]),
  writer: standIn(
    ({ input }) => `${input.includes('heading') ? '# Morning digest\n' : ''}${resultsIn(input).sort().join(' ')}`,
  ),
  reviewer: standIn(({ input }) => (input.includes('# Morning digest') ? 'APPROVED' : 'Give it a heading.')),
  publisher: standIn(({ input }) => ({ tool: 'publish', args: { text: resultsIn(input).join('') } })),
};
