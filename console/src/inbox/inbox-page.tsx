import type { ReactNode } from 'react';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { href, type Route } from '../data/route';
import { Page } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { RequestCard } from './request-card';

export function InboxPage({ route }: { route: Route }): ReactNode {
  const { cursor } = route.query;
  const page = useQuery(cursor ?? '', () => client.requests({ cursor }), 2000);
  return (
    <Page title="Inbox" about="What agents are waiting for a person to decide, oldest first.">
      <Loaded query={page}>
        {({ items, next }) => (
          <div className="stack inbox">
            {items.map((request) => (
              <RequestCard key={`${request.sessionId}/${request.id}`} request={request} />
            ))}
            {items.length === 0 && (
              <Empty icon="inbox" title="Nothing needs you">
                Approvals, questions, calls in doubt and spent budgets show here as they come.
              </Empty>
            )}
            {cursor && <a href="#/inbox">The oldest requests</a>}
            {next && <a href={href(['inbox'], { cursor: next })}>Newer requests</a>}
          </div>
        )}
      </Loaded>
    </Page>
  );
}
