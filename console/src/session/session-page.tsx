import type { SessionState } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { BranchesTab } from '../branches/branches-tab';
import { ForkDialog, type ForkPoint } from '../branches/fork-dialog';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { href, type Route } from '../data/route';
import { TraceTab } from '../trace/trace-tab';
import { Tabs } from '../ui/page';
import { Loaded } from '../ui/states';
import { Chat } from './chat';
import { LogView } from './log-view';
import { SessionHeader } from './session-header';
import { Timeline } from './timeline';

const TABS = ['Chat', 'Timeline', 'Trace', 'Branches'];

export function SessionPage({ id, route }: { id: string; route: Route }): ReactNode {
  const query = useQuery(id, () => client.session(id).state(), 4000);
  const [forkPoint, setForkPoint] = useState<ForkPoint>();
  const [, , tab = 'chat'] = route.path;
  const tabs = TABS.map((name) => ({
    name,
    link: href(['sessions', id, name.toLowerCase()]),
    current: name.toLowerCase() === tab,
  }));
  return (
    <Loaded query={query}>
      {(state) => (
        <div className="session">
          <title>{`${id} · Perdure`}</title>
          <SessionHeader state={state} onFork={() => setForkPoint({ at: state.seq })} />
          <Tabs label="Views of the session" tabs={tabs} />
          <Tab tab={tab} state={state} route={route} onFork={setForkPoint} />
          {forkPoint && <ForkDialog state={state} point={forkPoint} onClose={() => setForkPoint(undefined)} />}
        </div>
      )}
    </Loaded>
  );
}

function Tab(props: { tab: string; state: SessionState; route: Route; onFork(point: ForkPoint): void }): ReactNode {
  const { tab, state, route, onFork } = props;
  if (tab === 'trace') return <TraceTab state={state} route={route} />;
  if (tab === 'branches') return <BranchesTab id={state.id} other={route.query.with} />;
  const at = /^\d+$/.test(route.query.at ?? '') ? Number(route.query.at) : undefined;
  return (
    <LogView key={`${tab}/${at}`} state={state} at={at} tab={tab}>
      {(events) =>
        tab === 'timeline' ? (
          <Timeline id={state.id} events={events} at={at} onFork={onFork} />
        ) : (
          <Chat state={state} events={events} onFork={onFork} />
        )
      }
    </LogView>
  );
}
