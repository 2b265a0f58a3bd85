import type { Answer, Request } from '../../../kernel/events.js';
import type { Json } from '../../../kernel/json.js';
import type { Notice } from '../notify.js';

/** A notice without its place among the attempts, which is all that its words depend on. */
export type Subject = Pick<Notice, 'tenant' | 'rootSessionId' | 'request'>;

export const CUT = '… (cut: read all of it before you answer)';
const SHOWN_CHARS = 1500;

/** The whole of a notice that has no buttons. */
export function plainWording(subject: Subject): string {
  const { rootSessionId, request } = subject;
  if (request.kind === 'code_changed') {
    const target = targetOf(subject);
    return [
      `Session ${quoted(rootSessionId)} is held because its code changed: ${shortened(request.message)}`,
      'It goes on by itself once the code is rolled back or mended. Or decide:',
      `To replay it now: perdure answer ${target} --decision retry`,
      `To go on with the new code, which may repeat an effect: perdure approve ${target}`,
      `To fail the turn: perdure deny ${target}`,
    ].join('\n');
  }
  return [
    `Session ${quoted(rootSessionId)} is waiting: ${shortened(request.message)}`,
    ...detailsOf(request).map(([label, json]) => `${label}: ${shortened(JSON.stringify(json))}`),
    ...howToAnswer(subject),
  ].join('\n');
}

/** What a person must read, beside the message, before they answer. */
export function detailsOf({ args, facts }: Request): [label: string, json: Json][] {
  const details: [string, Json][] = [];
  if (args !== null) details.push(['Arguments', args]);
  if (facts !== undefined) details.push(['Facts', facts]);
  return details;
}

/** The lines that hold only while the request is open. */
export function howToAnswer(subject: Subject): string[] {
  const { kind, expiresAt, approvals = 1, approvedBy = [] } = subject.request;
  const target = targetOf(subject);
  return [
    // Once someone has approved, the request's own message says this.
    ...(approvals > 1 && approvedBy.length === 0 ? [`It needs the approval of ${approvals} different people.`] : []),
    ...(expiresAt === undefined ? [] : [`It expires at ${new Date(expiresAt).toISOString()}.`]),
    ...(kind === 'approval'
      ? [`perdure approve ${target}`, `perdure deny ${target}`]
      : [`perdure answer ${target} --decision …`]),
  ];
}

/** Says only what was decided. Whether the call then runs is for the worker to find out. */
export function verdict({ approvals = 1, approvedBy = [] }: Request, answer: Answer | 'closed'): string {
  if (answer === 'closed') return 'Closed without an answer.';
  const { decision, by = 'a person' } = answer;
  if (decision !== 'approve') return `Denied by ${by}.`;
  // An edit may start the count again, or be put to someone once more.
  if (answer.args !== undefined) return `Answered by ${by}, who edited the arguments.`;
  if (approvals === 1) return `Approved by ${by}.`;
  const count = approvedBy.length + 1;
  const rest = count < approvals ? ' It still needs another person, who is asked in a new message.' : '';
  return `Approved by ${by} (${count} of ${approvals}).${rest}`;
}

/** People paste these commands into a shell, and callers choose sessions' ids. */
export function quoted(word: string): string {
  return /^[\w./:@-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}

function targetOf({ tenant, rootSessionId, request }: Subject): string {
  return [rootSessionId, request.id, ...(tenant === 'default' ? [] : ['--tenant', tenant])].map(quoted).join(' ');
}

function shortened(text: string): string {
  return text.length > SHOWN_CHARS ? text.slice(0, SHOWN_CHARS) + CUT : text;
}
