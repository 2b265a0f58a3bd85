import type { PromptGroup } from 'perdure/client';
import type { ReactNode } from 'react';
import { client } from '../data/connection';
import { dollars, duration } from '../data/format';
import { useQuery } from '../data/query';
import { amend, type Route } from '../data/route';
import { Choice } from '../ui/form';
import { Rate } from '../ui/rate';
import { Loaded } from '../ui/states';
import { type Column, Table } from '../ui/table';

const GROUPINGS = ['version', 'hour', 'day', 'week', 'month'] as const;

const COLUMNS: Column<PromptGroup>[] = [
  { head: 'Group', cell: ({ group }) => <b>{group}</b> },
  { head: 'Turns', cell: ({ turns }) => turns, className: 'number' },
  { head: 'Completed', cell: ({ success }) => success && <Rate share={success.rate} interval={success} /> },
  {
    head: 'Tool calls',
    cell: ({ tools }) =>
      tools.map(({ tool, calls, errors }) => `${tool} ${calls}${errors ? ` (${errors} failed)` : ''}`).join(', '),
    className: 'fill muted minor',
  },
  { head: 'Steps a turn', cell: ({ stepsPerTurn }) => stepsPerTurn.toFixed(1), className: 'number minor' },
  { head: 'Median', cell: ({ latencyMs }) => latencyMs && duration(latencyMs.p50), className: 'number minor' },
  { head: 'Cost a turn', cell: ({ usdPerTurn }) => dollars(usdPerTurn), className: 'number' },
];

export function Results({ name, route }: { name: string; route: Route }): ReactNode {
  const by = GROUPINGS.find((grouping) => grouping === route.query.by) ?? 'version';
  const query = useQuery(`${name}/${by}`, () => client.prompts.compare(name, { per: by }));
  return (
    <>
      <div className="row">
        <h2 className="grow">In use</h2>
        <Choice
          aria-label="Group"
          options={GROUPINGS.map((grouping) => [grouping, `By ${grouping}`])}
          value={by}
          onChange={({ target }) => amend(route, { by: target.value })}
        />
      </div>
      <Loaded query={query}>
        {({ groups, truncated }) => (
          <>
            {groups.length > 0 ? (
              <Table rows={groups} columns={COLUMNS} keyOf={({ group }) => group} />
            ) : (
              <p className="muted">No session has used this prompt yet.</p>
            )}
            {truncated && <p className="notice warn">The oldest sessions are left out.</p>}
          </>
        )}
      </Loaded>
    </>
  );
}
