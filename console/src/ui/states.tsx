import type { ReactNode } from 'react';
import { messageOf } from '../data/format';
import { type Query, refresh } from '../data/query';
import { Button } from './button';
import { Icon, type IconName } from './icon';

export function Empty({ icon, title, children }: { icon: IconName; title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Icon name={icon} />
      <h2>{title}</h2>
      <div>{children}</div>
    </div>
  );
}

export function Problem({ error }: { error: unknown }): ReactNode {
  if (!error) return null;
  return (
    <p className="notice bad" role="alert">
      {messageOf(error)}
    </p>
  );
}

/** Shows a query's data, or why there is none yet. */
export function Loaded<Data>({ query, children }: { query: Query<Data>; children(data: Data): ReactNode }): ReactNode {
  if (query.data !== undefined)
    return (
      <>
        <Problem error={query.error} />
        {children(query.data)}
      </>
    );
  if (!query.error) return <output className="loading">Loading…</output>;
  return (
    <Empty icon="alert" title="This could not be loaded">
      <p role="alert">{messageOf(query.error)}</p>
      <Button onClick={refresh}>Try again</Button>
    </Empty>
  );
}
