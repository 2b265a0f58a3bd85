import type { Answer, Request, RequestKind } from 'perdure/client';
import { parseJson } from '../data/form';
import { asText } from '../data/format';

/** One way to answer a request. With a `field`, it asks for some text first. */
export interface Choice {
  label: string;
  tone?: 'primary' | 'danger';
  field?: { label: string; verb: string; required?: boolean; json?: boolean; initial?(request: Request): string };
  answer(text: string | undefined): Answer;
}

const deny = (label: string): Choice => ({
  label,
  tone: 'danger',
  field: { label: 'Reason (optional)', verb: label },
  answer: (reason) => ({ decision: 'deny', reason }),
});

export const CHOICES: Record<RequestKind, readonly Choice[]> = {
  approval: [
    { label: 'Approve', tone: 'primary', answer: () => ({ decision: 'approve' }) },
    {
      label: 'Edit',
      field: {
        label: 'Arguments',
        verb: 'Approve with edits',
        required: true,
        json: true,
        initial: ({ args }) => JSON.stringify(args, null, 2),
      },
      answer: (text) => ({ decision: 'approve', args: parseJson('The arguments', text) }),
    },
    deny('Deny'),
  ],
  in_doubt: [
    {
      label: 'It happened',
      field: { label: 'What it returned (optional)', verb: 'Settle as done' },
      answer: (text) => ({ decision: 'done', result: jsonOrText(text) }),
    },
    {
      label: 'It failed',
      field: { label: 'Reason (optional)', verb: 'Settle as failed' },
      answer: (reason) => ({ decision: 'failed', reason }),
    },
    {
      label: 'Run it again',
      tone: 'danger',
      field: { label: 'If it did happen, it will happen twice. Reason (optional)', verb: 'Run it again' },
      answer: (reason) => ({ decision: 'retry', reason }),
    },
  ],
  question: [
    {
      label: 'Reply',
      tone: 'primary',
      field: { label: 'Your reply', verb: 'Send reply', required: true },
      answer: (value) => ({ decision: 'reply', value: asText(value) }),
    },
    {
      label: 'Reply in JSON',
      field: { label: 'Your reply', verb: 'Send reply', required: true, json: true },
      answer: (text) => ({ decision: 'reply', value: parseJson('The reply', text) }),
    },
  ],
  budget: [{ label: 'Try again', tone: 'primary', answer: () => ({ decision: 'retry' }) }, deny('Stop the turn')],
  code_changed: [
    { label: 'Check again', tone: 'primary', answer: () => ({ decision: 'retry' }) },
    {
      label: 'Go on with the new code',
      tone: 'danger',
      field: {
        label: 'This may repeat an effect that has already happened, such as a charge. Reason (optional)',
        verb: 'Go on with the new code',
      },
      answer: (reason) => ({ decision: 'approve', reason }),
    },
    deny('Fail the turn'),
  ],
};

function jsonOrText(text: string | undefined): unknown {
  return text !== undefined && /^\s*[[{]/.test(text) ? parseJson('A result that starts with a bracket', text) : text;
}
