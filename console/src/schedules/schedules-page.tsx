import type { ScheduledRun, ScheduleState } from 'perdure/client';
import type { ReactNode } from 'react';
import { useAction } from '../data/action';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import { duration } from '../data/format';
import { useQuery } from '../data/query';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Facts, Page } from '../ui/page';
import { SessionLink } from '../ui/session-link';
import { Empty, Loaded, Problem } from '../ui/states';
import { Time } from '../ui/time';

export function SchedulesPage(): ReactNode {
  const query = useQuery('schedules', () => client.schedules.list(), 2000);
  return (
    <Page title="Schedules" about="Work that starts by itself, once in each slot.">
      <Loaded query={query}>
        {(schedules) =>
          schedules.length > 0 ? (
            schedules.map((schedule) => <Schedule key={schedule.name} schedule={schedule} />)
          ) : (
            <Empty icon="schedules" title="No schedules">
              Export a <code>{'schedule({ name, cron, agent })'}</code> from the agent file, and it starts with the
              worker.
            </Empty>
          )
        }
      </Loaded>
    </Page>
  );
}

function Schedule({ schedule }: { schedule: ScheduleState }): ReactNode {
  const { name, sessionId, status, cron, timezone, everyMs, nextAt, runs, started, skipped, queued, overlap, error } =
    schedule;
  const action = useAction();
  const send = (command: 'run' | 'pause' | 'resume'): Promise<void> =>
    action.run(() => client.schedules[command](name, BY));
  const facts = {
    When: cron ? (
      <>
        <code>{cron}</code> {timezone}
      </>
    ) : (
      `every ${duration(everyMs ?? 0)}`
    ),
    Next: nextAt && <Time at={nextAt} />,
    Started: started,
    Skipped: skipped,
    Queued: queued || null,
    Overlap: overlap,
    Log: <SessionLink id={sessionId} />,
  };
  return (
    <article className="card padded stack" aria-label={name}>
      <header className="row">
        <h2>{name}</h2>
        <Badge status={status} />
        <span className="grow" />
        <Button needs="operator" disabled={action.busy} onClick={() => send('run')}>
          Run now
        </Button>
        <Button needs="operator" disabled={action.busy} onClick={() => send(status === 'paused' ? 'resume' : 'pause')}>
          {status === 'paused' ? 'Resume' : 'Pause'}
        </Button>
      </header>
      <Facts facts={facts} />
      {status === 'overdue' && (
        <p className="notice warn">It has missed a slot, so no running worker has this schedule.</p>
      )}
      <Problem error={action.error ?? error} />
      <Runs runs={runs} />
    </article>
  );
}

function Runs({ runs }: { runs: readonly ScheduledRun[] }): ReactNode {
  if (runs.length === 0) return <p className="muted">It has not run yet.</p>;
  return (
    <div className="row">
      {runs.map(({ sessionId, slot, status }) => (
        <SessionLink key={sessionId} id={sessionId}>
          <Badge status={status}>
            {status} <Time at={slot} />
          </Badge>
        </SessionLink>
      ))}
    </div>
  );
}
