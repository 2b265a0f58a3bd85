import type { SessionState } from '../../features/sessions/api.js';
import type { Request, RequestKind, Status, Usage } from '../../kernel/events.js';
import type { Json } from '../../kernel/json.js';
import { answerCommands } from '../command-line.js';
import type { Globals } from '../flags.js';
import { count, dollars, hitRate, oneLine, type Paint, printable } from '../text.js';
import { CODE_ADVICE } from './check-report.js';

const COLOURS: Record<Status, keyof Paint> = {
  running: 'cyan',
  waiting: 'yellow',
  completed: 'green',
  stopped: 'yellow',
  failed: 'red',
  cancelled: 'red',
};

const TITLES: Record<RequestKind, string> = {
  approval: 'Approval needed',
  in_doubt: 'In doubt',
  question: 'Question',
  budget: 'Budget used up',
  code_changed: 'Code changed',
};

const CODE_CHOICES = `It goes on by itself under code that agrees: roll back, or deploy a fix. ${CODE_ADVICE}\nOr: retry replays it again, approve goes on with this code and may repeat an effect, deny fails the turn.`;

export function statusText({ status, stopReason, held }: SessionState, paint: Paint): string {
  if (held) return paint.yellow(`held (${held.reason})`);
  return paint[COLOURS[status]](status === 'stopped' ? `stopped (${stopReason})` : status);
}

/** A model with no known price shows no cost, rather than a false $0.00. */
export function usageText(usage: Usage): string {
  const { steps, inputTokens, outputTokens, usd } = usage;
  const cost = usd > 0 ? [dollars(usd)] : [];
  return [count(steps, 'step'), count(inputTokens + outputTokens, 'token'), ...cachedText(usage), ...cost].join(' · ');
}

/** One phrase, or none if nothing was read from a cache. */
export function cachedText(usage: Usage): string[] {
  const cached = usage.cachedInputTokens;
  return cached ? [`${cached.toLocaleString('en-US')} cached (${hitRate(usage)} of input)`] : [];
}

export function sourceText({ title = '', url = '' }: { title?: string; url?: string }): string {
  return `${oneLine(title, 80)} ${oneLine(url, 300)}`.trim();
}

export function outputText(output: Json | undefined): string {
  if (output === undefined || output === null) return '';
  return typeof output === 'string' ? output : JSON.stringify(output, null, 2);
}

/** How a session stands, and why if it went wrong. */
export function endingLines(state: SessionState, paint: Paint): string[] {
  const line = `${statusText(state, paint)} ${paint.dim(`· ${oneLine(state.id)} · ${usageText(state.usage)}`)}`;
  return state.error ? [`${paint.red('error:')} ${printable(state.error.message)}`, line] : [line];
}

/** A request with its arguments in full: what is approved is never cut short. */
export function requestLines(request: Request, paint: Paint): string[] {
  const { id, kind, tool, args, message, expiresAt, approvals, approvedBy, facts, factsBefore } = request;
  const aboutCall = kind === 'approval' || kind === 'in_doubt';
  const title = `${TITLES[kind]}${aboutCall && tool ? `: ${oneLine(tool)}` : ''}`;
  // An approval's usual message only repeats the title.
  const body = message === `"${tool}" needs approval.` ? [] : [message];
  if (aboutCall && args !== null) body.push(JSON.stringify(args, null, JSON.stringify(args).length > 70 ? 2 : 0));
  if (factsBefore !== undefined) body.push(`Facts when it was approved: ${JSON.stringify(factsBefore)}`);
  if (facts !== undefined) body.push(`Facts: ${JSON.stringify(facts)}`);
  if (approvals && !approvedBy?.length) body.push(`It needs the approval of ${approvals} different people.`);
  if (kind === 'code_changed') body.push(CODE_CHOICES);
  body.push(...choicesOf(args, kind).map((choice, index) => `${index + 1}. ${choice}`));
  if (expiresAt !== undefined) body.push(`Expires at ${new Date(expiresAt).toISOString()}.`);
  const lines = printable(body.join('\n')).split('\n');
  return [
    `${paint.yellow('◆')} ${paint.bold(title)} ${paint.dim(id)}`,
    ...lines.map((line) => `${paint.yellow('│')} ${line}`),
  ];
}

/** Why a session is held, unless one of its requests says so. */
export function holdLines({ id, held, requests }: SessionState, paint: Paint): string[] {
  if (!held || requests.some(({ kind }) => kind === 'code_changed')) return [];
  return [`${paint.yellow('◆')} ${oneLine(id)} is held: ${oneLine(held.message)}`];
}

/** Every open request, with the commands that answer it. */
export function openRequestLines(globals: Globals, state: SessionState, paint: Paint): string[] {
  return state.requests.flatMap((request) => [
    '',
    ...requestLines(request, paint),
    ...answerCommands(globals, state.id, request).map((command) => `  ${paint.cyan(command)}`),
  ]);
}

export function choicesOf(args: Json, kind: RequestKind): string[] {
  const choices = kind === 'question' && typeof args === 'object' && args && 'choices' in args ? args.choices : [];
  return Array.isArray(choices) ? choices.filter((choice) => typeof choice === 'string') : [];
}
