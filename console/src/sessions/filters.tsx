import type { Status } from 'perdure/client';
import type { ChangeEvent, ReactNode } from 'react';
import { useAgents } from '../data/agents';
import { amend, type Route } from '../data/route';
import { Choice } from '../ui/form';

export const STATUSES: readonly Status[] = ['running', 'waiting', 'completed', 'stopped', 'failed', 'cancelled'];

const AGES = [
  ['', 'Any time'],
  ['1', 'Last hour'],
  ['24', 'Last day'],
  ['168', 'Last week'],
  ['720', 'Last 30 days'],
] as const;

export function Filters({ route }: { route: Route }): ReactNode {
  const agents = new Set([...useAgents().map(({ name }) => name), ...(route.query.agent ? [route.query.agent] : [])]);
  const bind = (name: string): { value: string; onChange(event: ChangeEvent<{ value: string }>): void } => ({
    value: route.query[name] ?? '',
    onChange: ({ target }) => amend(route, { [name]: target.value, cursor: undefined }),
  });
  return (
    <search className="row">
      <input
        className="grow"
        type="search"
        aria-label="Search"
        placeholder="Search by id"
        aria-keyshortcuts="/"
        {...bind('search')}
      />
      <Choice aria-label="Status" options={[['', 'Any status'], ...STATUSES]} {...bind('status')} />
      <Choice aria-label="Agent" options={[['', 'Any agent'], ...agents]} {...bind('agent')} />
      <Choice aria-label="Started" options={AGES} {...bind('hours')} />
    </search>
  );
}
