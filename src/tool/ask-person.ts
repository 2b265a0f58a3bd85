import { toJson } from '../kernel/json.js';
import { checkKeys } from '../kernel/options.js';
import { checkExpiry, type Expiry, expiryOf, type Tool, waitingTool } from './tool.js';

export interface AskPersonOptions {
  name?: string;
  description?: string;
  /** The reply that stands if no one answers in time. */
  expiry?: Omit<Expiry, 'decision'>;
}

/** A tool with which the model asks a person a question. The session waits for the reply, however long that takes. */
export function askPerson(options: AskPersonOptions = {}): Tool<{ question: string; choices?: string[] }> {
  checkKeys('askPerson', options, ['name', 'description', 'expiry']);
  checkExpiry('askPerson', options.expiry, 'value');
  const { name = 'ask_person', description = 'Ask the person a question, and wait for the reply.' } = options;
  const input = {
    type: 'object',
    properties: { question: { type: 'string' }, choices: { type: 'array', items: { type: 'string' } } },
    required: ['question'],
  };
  const expiry = expiryOf(
    options.expiry && { value: 'No one answered in time.', ...options.expiry, decision: 'reply' },
  );
  return waitingTool({ name, description, input }, async (args, turn, key) => {
    const answer = await turn.ask(key, {
      kind: 'question',
      tool: name,
      args: toJson(args) ?? null,
      message: args.question,
      expiry,
    });
    return { result: toJson(answer.value) };
  });
}
