import type { SessionState } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import { dollars, tokens } from '../data/format';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { FormDialog } from '../ui/dialog';
import { Facts } from '../ui/page';
import { Time } from '../ui/time';

export function SessionHeader({ state, onFork }: { state: SessionState; onFork(): void }): ReactNode {
  const { id, agent, status, usage, createdAt, wakeAt } = state;
  const [cancelling, setCancelling] = useState(false);
  const facts = {
    Agent: agent,
    Steps: usage.steps.toLocaleString('en'),
    Tokens: tokens(usage),
    Cost: dollars(usage.usd),
    Started: <Time at={createdAt} />,
    Wakes: status === 'waiting' && wakeAt ? <Time at={wakeAt} /> : null,
  };
  return (
    <header>
      <div className="row">
        <h1 className="clip">{id}</h1>
        <Badge status={status} />
        <span className="grow" />
        {(status === 'running' || status === 'waiting') && (
          <Button needs="operator" onClick={() => setCancelling(true)}>
            Cancel turn
          </Button>
        )}
        <Button icon="fork" needs="operator" onClick={onFork}>
          Fork
        </Button>
      </div>
      <Facts facts={facts} />
      {cancelling && (
        <FormDialog
          title="Cancel this turn?"
          verb="End the turn"
          onSubmit={() => client.session(id).cancel(BY)}
          onClose={() => setCancelling(false)}
        >
          <p>
            Its requests, timers and children end too, and queued messages are dropped. The session can take new ones.
          </p>
        </FormDialog>
      )}
    </header>
  );
}
