import { type ReactNode, useContext } from 'react';
import { CallerContext } from '../data/caller';
import { client, key, signOut } from '../data/connection';
import { useQuery } from '../data/query';
import { href } from '../data/route';
import { Button } from '../ui/button';
import { Icon } from '../ui/icon';
import { SECTIONS } from './sections';
import { Shortcuts } from './shortcuts';
import { toggleTheme } from './theme';

export function Sidebar({ current }: { current: string }): ReactNode {
  const { tenant, role, name } = useContext(CallerContext);
  const open = useQuery('open', () => client.requests({ limit: 99 }), 4000).data;
  const off = useQuery('off', () => client.switches.list(), 15_000).data;
  const counts: Record<string, ReactNode> = { inbox: open?.next ? '99+' : open?.items.length, switches: off?.length };
  return (
    <aside className="sidebar">
      <a className="brand" href="#/sessions">
        <img src="console.svg" alt="" />
        Perdure
      </a>
      <nav aria-label="Sections">
        {SECTIONS.map((section) => (
          <a
            key={section.name}
            href={href([section.name])}
            aria-current={section.name === current ? 'page' : undefined}
          >
            <Icon name={section.name} />
            <span className="grow">{section.title}</span>
            {counts[section.name] ? <span className="count">{counts[section.name]}</span> : null}
          </a>
        ))}
      </nav>
      <footer>
        <div className="grow minor">
          <div className="clip">{name ?? 'This machine'}</div>
          <div className="muted clip" title="Role and tenant">{`${role} · ${tenant}`}</div>
        </div>
        <Shortcuts />
        <Button tone="quiet" icon="theme" aria-label="Light or dark" title="Light or dark" onClick={toggleTheme} />
        {key.get() && <Button tone="quiet" icon="leave" aria-label="Sign out" title="Sign out" onClick={signOut} />}
      </footer>
    </aside>
  );
}
