import type { ListOptions, SessionState, Status } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { dollars, gist, tokens } from '../data/format';
import { causeOf } from '../data/holds';
import { useQuery } from '../data/query';
import { go, href, type Route } from '../data/route';
import { SessionPage } from '../session/session-page';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Page } from '../ui/page';
import { SessionLink } from '../ui/session-link';
import { Empty, Loaded } from '../ui/states';
import { type Column, Table } from '../ui/table';
import { Time } from '../ui/time';
import { Filters, STATUSES } from './filters';
import { StartDialog } from './start-dialog';

const COLUMNS: Column<SessionState>[] = [
  { head: 'Session', cell: ({ id }) => <SessionLink id={id} /> },
  { head: 'Status', cell: statusOf },
  { head: 'Agent', cell: ({ agent }) => agent, className: 'minor' },
  { head: 'Latest', cell: latestOf, className: 'minor fill muted' },
  { head: 'Tokens', cell: ({ usage }) => tokens(usage), className: 'number minor' },
  { head: 'Cost', cell: ({ usage }) => dollars(usage.usd), className: 'number minor' },
  { head: 'Updated', cell: ({ updatedAt }) => <Time at={updatedAt} />, className: 'number muted' },
];

export function SessionsPage({ route }: { route: Route }): ReactNode {
  const [, id] = route.path;
  return id === undefined ? <SessionList route={route} /> : <SessionPage id={id} route={route} />;
}

function SessionList({ route }: { route: Route }): ReactNode {
  const [starting, setStarting] = useState(false);
  const { query } = route;
  const page = useQuery(href([], query), () => client.sessions(optionsOf(query)), 4000);
  const turnTo = (cursor?: string | null): void => go(href(['sessions'], { ...query, cursor: cursor ?? undefined }));
  const start = (
    <Button tone="primary" icon="plus" needs="operator" aria-keyshortcuts="n" onClick={() => setStarting(true)}>
      New session
    </Button>
  );
  return (
    <Page title="Sessions" about="Every conversation and run, newest first." actions={start}>
      <Filters route={route} />
      <Loaded query={page}>
        {({ items, next }) => (
          <>
            {items.length > 0 ? (
              <Table rows={items} columns={COLUMNS} keyOf={({ id }) => id} />
            ) : (
              <NoSessions filtered={Object.keys(query).length > 0} />
            )}
            <div className="row">
              {query.cursor && <Button onClick={() => turnTo()}>Newest</Button>}
              {next && <Button onClick={() => turnTo(next)}>Older</Button>}
            </div>
          </>
        )}
      </Loaded>
      {starting && <StartDialog onClose={() => setStarting(false)} />}
    </Page>
  );
}

function NoSessions({ filtered }: { filtered: boolean }): ReactNode {
  return filtered ? (
    <Empty icon="sessions" title="No session matches">
      The search looks at ids. <a href="#/sessions">Clear the filters</a>
    </Empty>
  ) : (
    <Empty icon="sessions" title="No sessions yet">
      Choose “New session”, or run <code>perdure start AGENT "Hello"</code>
    </Empty>
  );
}

function optionsOf({ search, agent, cursor, hours, status }: Route['query']): ListOptions {
  const since = Number(hours) > 0 ? Date.now() - Math.round(Number(hours) * 3_600_000) : undefined;
  return { search: search?.trim(), agent, cursor, since, status: STATUSES.find((known: Status) => known === status) };
}

function statusOf({ status, requests, held }: SessionState): ReactNode {
  if (held) return <Badge status="held" />;
  return <Badge status={status}>{requests.length > 0 ? 'needs you' : status}</Badge>;
}

function latestOf({ requests, error, output, wakeAt, held }: SessionState): ReactNode {
  if (held)
    return (
      <span title={held.message}>
        Held <Time at={held.since} />, because {causeOf(held.reason)}. {held.message}
      </span>
    );
  const said = requests[0]?.message ?? error?.message ?? gist(output ?? '');
  return (
    said ||
    (wakeAt && (
      <>
        Wakes <Time at={wakeAt} />
      </>
    ))
  );
}
