import type { SessionTree } from 'perdure/client';
import type { ReactNode } from 'react';
import type { Action } from '../data/action';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { Button } from '../ui/button';

/** A child has none: it has reported its failure, and is retried with its parent. */
export function RetryButton({ id, action }: { id: string; action: Action }): ReactNode {
  const { data: family, error } = useQuery(id, () => client.tree(id));
  if (family ? hasChild(family, id) : !error) return null;
  return (
    <Button
      tone="primary"
      needs="operator"
      title="Carry the turn on from where it failed"
      disabled={action.busy}
      onClick={() => action.run(() => client.session(id).retry(BY))}
    >
      Retry
    </Button>
  );
}

function hasChild({ children, forks }: SessionTree, id: string): boolean {
  return children.some((child) => child.id === id) || [...children, ...forks].some((each) => hasChild(each, id));
}
