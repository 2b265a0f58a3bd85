import type { ReactNode } from 'react';

const TONES = {
  good: ['completed', 'done', 'active', 'ok', 'passed', 'approve', 'improved'],
  busy: ['running', 'ready', 'question'],
  warn: ['waiting', 'review', 'paused', 'stopped', 'approval', 'budget', 'flaky', 'held', 'code_changed', 'will retry'],
  bad: ['failed', 'overdue', 'error', 'deny', 'in_doubt', 'off', 'regressed'],
};

export function Badge({ status, children }: { status: string; children?: ReactNode }): ReactNode {
  const [tone = ''] = Object.entries(TONES).find(([, statuses]) => statuses.includes(status)) ?? [];
  return <span className={`badge ${tone}`}>{children ?? status.replaceAll('_', ' ')}</span>;
}
