import type { ElicitRequestParams, ElicitResult } from '@modelcontextprotocol/client';
import type { Answer } from '../../kernel/events.js';
import { isRecord, type Json, toJson } from '../../kernel/json.js';
import type { Turn } from '../../kernel/turn.js';
import { tryJson } from '../../net/exact-json.js';
import { compileSchema, foreignSchema, type Schema } from '../../tool/schema.js';

type Fields = { [name: string]: Json };

/** An elicitation, as the `args` of its request. */
export type Question = { question: string; schema: Fields } | { question: string; url: string };
export type Reply = Pick<ElicitResult, 'action'> & { content?: Record<string, string | number | boolean | string[]> };

const DECLINE = 'decline';

export function questionOf(params: ElicitRequestParams): Question {
  const question = String(params.message);
  if (params.mode === 'url') return { question, url: String(params.url) };
  return { question, schema: Object(toJson(params.requestedSchema)) };
}

/** Puts a server's question to a person, and again for as long as the reply does not fit. */
export async function putQuestion(
  turn: Turn,
  key: string,
  { server, tool, args }: { server: string; tool: string; args: Question },
): Promise<Reply> {
  // A page may show it as a link, where `javascript:` would run.
  if ('url' in args && !(/^https?:\/\//i.test(args.url) && URL.canParse(args.url))) return { action: 'decline' };
  const how = 'url' in args ? `\nOpen ${args.url} and reply when you are done, or reply "${DECLINE}".` : '';
  for (let count = 1, problem = ''; ; count++) {
    const message = `${problem}"${server}" asks: ${args.question}${how}`;
    const answer = await turn.ask(`${key}.${count}`, { kind: 'question', tool, args, message });
    const reply = await turn.work(() => replyOf(args, answer));
    if ('action' in reply) return reply;
    problem = `That reply does not fit. ${reply.problem}\n`;
  }
}

async function replyOf(question: Question, { value, by }: Answer): Promise<Reply | { problem: string }> {
  if (by === 'expiry') return { action: 'cancel' };
  if (value === null || value === DECLINE) return { action: 'decline' };
  // With no field to fill in, any other reply means yes, which `false` surely does not.
  const fields = 'url' in question ? {} : Object(question.schema.properties);
  if (Object.keys(fields).length === 0) {
    if (value === false) return { action: 'decline' };
    return 'url' in question ? { action: 'accept' } : { action: 'accept', content: {} };
  }
  const schema: Schema<Reply['content']> = compileSchema(
    'The question',
    foreignSchema({ ...Object(question).schema, type: 'object', additionalProperties: false }),
  );
  const checked = await schema.check(contentOf(value, fields));
  return 'value' in checked ? { action: 'accept', content: checked.value } : checked;
}

/** A terminal or a chat gives text. So JSON in text is read, and a form with one field takes that field's value alone. */
function contentOf(value: unknown, fields: Fields): unknown {
  const parsed = typeof value === 'string' ? (tryJson(value) ?? value) : value;
  const [only, ...others] = Object.entries(fields);
  if (isRecord(parsed) || !only || others.length > 0) return parsed;
  const [name, field] = only;
  return { [name]: Object(field).type === 'string' ? String(value) : parsed };
}
