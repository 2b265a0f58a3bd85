import type { SessionState, Span } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import type { Route } from '../data/route';
import { Button } from '../ui/button';
import { Empty, Loaded } from '../ui/states';
import { rowsOf } from './scale';
import { SpanDetail } from './span-detail';
import { Waterfall } from './waterfall';

const TURNS_AT_ONCE = 20;

export function TraceTab({ state, route }: { state: SessionState; route: Route }): ReactNode {
  const { id, status } = state;
  const query = useQuery(id, () => client.trace(id), status === 'running' ? 2000 : 15_000);
  return (
    <Loaded query={query}>
      {({ spans }) =>
        spans.length > 0 ? (
          <Turns id={id} turns={spans} selected={route.query.span} />
        ) : (
          <Empty icon="sessions" title="No turn has started">
            Model calls, tools and waits show here as they happen.
          </Empty>
        )
      }
    </Loaded>
  );
}

function Turns({ id, turns, selected }: { id: string; turns: readonly Span[]; selected?: string }): ReactNode {
  const [shown, setShown] = useState(TURNS_AT_ONCE);
  const [shortenWaits, setShortenWaits] = useState(true);
  const span = turns.flatMap((turn) => rowsOf(turn)).find((row) => row.span.id === selected)?.span;
  return (
    <div className="trace">
      <div className="pane stack grow">
        <label className="row muted">
          <input type="checkbox" checked={shortenWaits} onChange={({ target }) => setShortenWaits(target.checked)} />
          Draw long waits short
        </label>
        {turns.length > shown && <Button onClick={() => setShown(shown + TURNS_AT_ONCE)}>Show earlier turns</Button>}
        {turns.slice(-shown).map((turn) => (
          <Waterfall key={turn.id} id={id} turn={turn} selected={selected} shortenWaits={shortenWaits} />
        ))}
      </div>
      {span && <SpanDetail key={span.id} id={id} span={span} />}
    </div>
  );
}
