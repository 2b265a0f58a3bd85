import { agent, tool } from 'perdure';
import { scriptedModel } from 'perdure/testing';

const input = { type: 'object', properties: { order: { type: 'number' } } };

/** Told "refund 7" or "look 7", it calls that tool and repeats the result. Told anything else, it echoes. */
export function shop({ approval = false } = {}) {
  const effects: string[] = [];
  const act = (name: string) => (args: Record<string, unknown>) => {
    effects.push(`${name} ${args.order}`);
    return `${name} ${args.order} done`;
  };
  const model = scriptedModel(({ input: text, messages, results, instructions }) => {
    if (messages.at(-1)?.role === 'tool') return results[0];
    const [, name, order] = /^(refund|look) (\d+)/.exec(text) ?? [];
    if (!name) return text;
    return { tool: name, args: { order: Number(order) + (instructions === 'Be off by one.' ? 1 : 0) } };
  });
  const tools = [
    tool({ name: 'refund', input, approval, execute: act('refund') }),
    tool({ name: 'look', input, effect: 'read', execute: act('look') }),
  ];
  return { effects, model, clerk: agent({ name: 'clerk', model, instructions: 'Help.', tools }) };
}
