import type { Event, SessionState } from 'perdure/client';
import { type ReactNode, useMemo } from 'react';
import type { ForkPoint } from '../branches/fork-dialog';
import { asText } from '../data/format';
import { RequestCard } from '../inbox/request-card';
import { Button } from '../ui/button';
import { Empty } from '../ui/states';
import { ChatItem } from './chat-item';
import { conversationOf } from './conversation';

export function Chat({
  state,
  events,
  onFork,
}: {
  state: SessionState;
  events: readonly Event[];
  onFork(point: ForkPoint): void;
}): ReactNode {
  const items = useMemo(() => conversationOf(events), [events]);
  return (
    <>
      {events.length === 0 && (
        <Empty icon="sessions" title="Waiting for a worker">
          The input is stored. If this lasts, check that a worker has the agent “{state.agent}”.
        </Empty>
      )}
      {items.map((item) => (
        <div key={`${item.seq}/${item.kind}/${item.kind === 'call' && item.index}`} className={`item ${item.kind}`}>
          <ChatItem item={item} agent={state.agent} />
          {item.kind !== 'note' && (
            <Button
              tone="quiet"
              icon="fork"
              needs="operator"
              aria-label="Fork from here"
              title="Fork from here"
              onClick={() =>
                onFork({
                  at: item.forkAt,
                  input: item.kind === 'input' && item.forkAt < item.seq ? asText(item.input) : undefined,
                })
              }
            />
          )}
        </div>
      ))}
      {state.requests.map((request) => (
        <RequestCard key={request.id} request={request} shownIn={state.id} />
      ))}
    </>
  );
}
