// An approval that a framework asks for by itself, outside the tool gate. The rule of its tool holds for it all the same.
import { messageOf } from '../kernel/errors.js';
import { type Answer, RequestOpened } from '../kernel/events.js';
import { isRecord, sameJson } from '../kernel/json.js';
import type { Question } from '../kernel/request.js';
import { servedBy } from '../kernel/served.js';
import type { Turn } from '../kernel/turn.js';
import { runApproval } from '../workflow/approve.js';
import { editSchemaOf, withPayload } from './edit-schema.js';
import { type ForeignToolCall, gatedTool, type ToolRule } from './tool-call.js';

/** `seen` is the last call of that tool to come to the gate, if one has. */
export async function askOwnApproval(
  turn: Turn,
  key: string,
  question: Question & { tool: string },
  { approvals, recheck }: ToolRule,
  seen: Pick<ForeignToolCall, 'parse' | 'editSchema'> = {},
): Promise<Answer> {
  const { tool, args, message, approver, expiry } = question;
  const schema = withPayload(editSchemaOf(() => question.schema ?? seen.editSchema?.()));
  const opened = turn.entry(key)?.intent;
  const ruledBefore = opened && RequestOpened.is(opened) && (opened.data.approvals ?? opened.data.facts) !== undefined;
  if ((approvals ?? recheck) === undefined && !ruledBefore) return turn.ask(key, { ...question, schema });

  async function factsOf(given: unknown): Promise<unknown> {
    // An edit of only the payload leaves the arguments as they were.
    const own = [given, args].map(withoutPayload).find((each) => Object.keys(each).length > 0) ?? {};
    const checked = await gatedTool(tool, {}, () => {}, seen).schema.check(own);
    return recheck?.(Object('value' in checked ? checked.value : own), { ...servedBy(turn), turn, key });
  }
  const decision = expiry?.answer.decision === 'approve' ? 'approve' : 'deny';
  try {
    const answer = await runApproval(
      turn,
      { key, tool, args },
      {
        message,
        approver,
        approvals,
        schema,
        // A graph's breakpoint has no arguments.
        recheck: recheck && isRecord(args) ? factsOf : undefined,
        expiry: expiry && { ...expiry.answer, seconds: expiry.ms / 1000, decision },
      },
    );
    return sameJson(answer.args, args) ? { ...answer, args: undefined } : answer;
  } catch (error) {
    if (Object(error).code !== 'recheck_failed') throw error;
    return { decision: 'deny', by: 'its recheck', reason: messageOf(error) };
  }
}

function withoutPayload(args: unknown): object {
  const { $payload: _payload, ...own } = Object(args);
  return own;
}
