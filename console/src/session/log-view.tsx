import type { Event, SessionState } from 'perdure/client';
import { type ReactNode, useEffect } from 'react';
import { useAction } from '../data/action';
import { refresh } from '../data/query';
import { href } from '../data/route';
import { Button } from '../ui/button';
import { Loaded, Problem } from '../ui/states';
import { Composer } from './composer';
import { useLog } from './use-log';

const REFRESH_DELAY_MS = 150;

interface Props {
  state: SessionState;
  tab: string;
  at?: number;
  children(events: readonly Event[]): ReactNode;
}

/** The scrolling window that the chat and the timeline share. */
export function LogView({ state, tab, at, children }: Props): ReactNode {
  const { events, error, live, hasEarlier, loadEarlier } = useLog(state, at);
  const earlier = useAction();
  const lastSeq = events?.at(-1)?.seq ?? 0;
  const behind = lastSeq > state.seq ? state.seq : undefined;
  useEffect(() => {
    if (behind === undefined) return;
    const timer = setTimeout(refresh, REFRESH_DELAY_MS);
    return () => clearTimeout(timer);
  }, [behind]);
  return (
    <>
      <div className="log">
        <div className={`stack ${tab}`}>
          <Problem error={earlier.error} />
          {events && hasEarlier && (
            <Button disabled={earlier.busy} onClick={() => earlier.run(loadEarlier)}>
              Show earlier events
            </Button>
          )}
          <Loaded query={{ data: events, error }}>{children}</Loaded>
          {events && !live && (
            <div className="row">
              <a href={href(['sessions', state.id, tab], { at: lastSeq })}>Later events</a>
              <a href={href(['sessions', state.id, tab])}>The latest</a>
            </div>
          )}
        </div>
      </div>
      {tab === 'chat' && <Composer state={state} />}
    </>
  );
}
