import type { Budget } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { compact, dollars } from '../data/format';
import { useQuery } from '../data/query';
import type { Route } from '../data/route';
import { Button } from '../ui/button';
import { Meter } from '../ui/meter';
import { Page } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { type Column, Table } from '../ui/table';
import { Time } from '../ui/time';
import { BudgetDialog } from './budget-dialog';
import { SpendChart } from './spend-chart';

const MOST_ROWS = 200;

export function BudgetsPage({ route }: { route: Route }): ReactNode {
  const query = useQuery('budgets', () => client.budgets.list(), 5000);
  const [editing, setEditing] = useState<Partial<Budget>>();
  const columns: Column<Budget>[] = [
    { head: 'Budget', cell: ({ name }) => <b className="id">{name}</b> },
    { head: 'Used', cell: (budget) => <Used budget={budget} />, className: 'fill' },
    { head: 'Dollars', cell: ({ spentUsd, usd }) => outOf(spentUsd, usd, dollars), className: 'number' },
    {
      head: 'Tokens',
      cell: ({ spentTokens, tokens }) => outOf(spentTokens, tokens, compact),
      className: 'number minor',
    },
    {
      head: 'Units',
      cell: ({ spentUnits, units = null }) =>
        spentUnits !== undefined && outOf(spentUnits, units, (n) => n.toLocaleString()),
      className: 'number minor',
    },
    {
      head: 'Resets',
      cell: ({ resetsAt }) => (resetsAt ? <Time at={resetsAt} /> : 'never'),
      className: 'number minor muted',
    },
    {
      head: 'Cap',
      cell: (budget) => (
        <Button needs="admin" onClick={() => setEditing(budget)}>
          Edit
        </Button>
      ),
      className: 'number',
    },
  ];
  const add = (
    <Button tone="primary" icon="plus" needs="admin" aria-keyshortcuts="n" onClick={() => setEditing({})}>
      New budget
    </Button>
  );
  return (
    <Page title="Budgets" about="What models have cost and tools have spent, and the hard caps on both." actions={add}>
      <SpendChart route={route} />
      <Loaded query={query}>
        {(budgets) =>
          budgets.length > 0 ? (
            <>
              <Table rows={namedFirst(budgets).slice(0, MOST_ROWS)} columns={columns} keyOf={({ name }) => name} />
              {budgets.length > MOST_ROWS && (
                <p className="muted">
                  For the other {budgets.length - MOST_ROWS}, run <code>perdure budget ls</code>
                </p>
              )}
            </>
          ) : (
            <Empty icon="budgets" title="No budgets">
              Nothing caps spending yet. A budget named <code>@tenant</code> covers every session.
            </Empty>
          )
        }
      </Loaded>
      {editing && <BudgetDialog budget={editing} onClose={() => setEditing(undefined)} />}
    </Page>
  );
}

/** Shows whichever cap is nearer. The lighter part is reserved by calls in flight. */
function Used({
  budget: {
    usd,
    spentUsd,
    reservedUsd,
    tokens,
    spentTokens,
    reservedTokens,
    units = null,
    spentUnits = 0,
    reservedUnits = 0,
  },
}: {
  budget: Budget;
}): ReactNode {
  const of = (used: number, cap: number | null): number => (cap === null ? 0 : cap === 0 ? 1 : used / cap);
  const share = Math.max(of(spentUsd, usd), of(spentTokens, tokens), of(spentUnits, units));
  const held = Math.max(
    of(spentUsd + reservedUsd, usd),
    of(spentTokens + reservedTokens, tokens),
    of(spentUnits + reservedUnits, units),
  );
  return <Meter share={share} to={held} tone={share >= 0.95 ? 'bad' : share >= 0.75 ? 'warn' : ''} />;
}

function outOf(spent: number, cap: number | null, format: (value: number) => string): string {
  return cap === null ? format(spent) : `${format(spent)} of ${format(cap)}`;
}

function namedFirst(budgets: readonly Budget[]): Budget[] {
  return budgets.toSorted((a, b) => Number(a.name.startsWith('session:')) - Number(b.name.startsWith('session:')));
}
