import type { ReactNode } from 'react';
import { CallerContext } from '../data/caller';
import { client, key, reachable, refused } from '../data/connection';
import { useQuery } from '../data/query';
import { useRoute } from '../data/route';
import { useSignal } from '../data/signal';
import { Empty, Loaded } from '../ui/states';
import { Boundary } from './boundary';
import { SECTIONS } from './sections';
import { Sidebar } from './sidebar';
import { SignIn } from './sign-in';

export function App(): ReactNode {
  const secret = useSignal(key);
  return useSignal(refused) ? <SignIn lapsed={secret !== ''} /> : <Console key={secret} />;
}

function Console(): ReactNode {
  const me = useQuery('me', () => client.me());
  const online = useSignal(reachable);
  const route = useRoute();
  const [name = 'sessions', id] = route.path;
  const section = SECTIONS.find((candidate) => candidate.name === name);
  return (
    <Loaded query={me.data ? { data: me.data } : me}>
      {(caller) => (
        <CallerContext value={caller}>
          <div className="shell">
            <Sidebar current={name} />
            <main>
              {!online && <output className="notice warn offline">The server is not answering. Reconnecting…</output>}
              <Boundary key={`${name}/${id}`}>
                {section ? (
                  <section.View route={route} />
                ) : (
                  <Empty icon="alert" title="There is no such page">
                    <a href="#/sessions">Go to the sessions</a>
                  </Empty>
                )}
              </Boundary>
            </main>
          </div>
        </CallerContext>
      )}
    </Loaded>
  );
}
