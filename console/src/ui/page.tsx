import type { ReactNode } from 'react';

export function Page(props: { title: string; about: string; actions?: ReactNode; children: ReactNode }): ReactNode {
  return (
    <div className="page stack">
      <title>{`${props.title} · Perdure`}</title>
      <header className="row">
        <div className="grow">
          <h1>{props.title}</h1>
          <p className="muted">{props.about}</p>
        </div>
        {props.actions}
      </header>
      {props.children}
    </div>
  );
}

export function Tabs({
  label,
  tabs,
}: {
  label: string;
  tabs: { name: string; link: string; current: boolean }[];
}): ReactNode {
  return (
    <nav className="tabs" aria-label={label}>
      {tabs.map(({ name, link, current }) => (
        <a key={name} href={link} aria-current={current ? 'page' : undefined}>
          {name}
        </a>
      ))}
    </nav>
  );
}

/** Named figures: in a line, or with `tiles` as a row of cards. */
export function Facts({ facts, tiles }: { facts: Record<string, ReactNode>; tiles?: boolean }): ReactNode {
  return (
    <dl className={tiles ? 'tiles' : 'facts'}>
      {Object.entries(facts).map(([name, value]) =>
        value === undefined || value === null ? null : (
          <div key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </div>
        ),
      )}
    </dl>
  );
}
