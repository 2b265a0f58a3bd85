import type { SessionTree } from 'perdure/client';
import type { ReactNode } from 'react';
import { client } from '../data/connection';
import { dollars } from '../data/format';
import { useQuery } from '../data/query';
import { href } from '../data/route';
import { Badge } from '../ui/badge';
import { Icon } from '../ui/icon';
import { SessionLink } from '../ui/session-link';
import { Empty, Loaded } from '../ui/states';
import { Diff } from './diff';

const MOST_CHILDREN = 100;

export function BranchesTab({ id, other }: { id: string; other?: string }): ReactNode {
  const family = useQuery(id, () => client.tree(id), 5000);
  return (
    <div className="pane stack">
      <Loaded query={family}>
        {(tree) => (
          <>
            <ul className="card tree" aria-label="Branch tree">
              <Node tree={tree} current={id} />
            </ul>
            {!other && tree.forks.length === 0 && (
              <Empty icon="fork" title="No forks yet">
                Choose “Fork from here” on any message or call, to try another input, prompt or model. Then compare the
                two here.
              </Empty>
            )}
          </>
        )}
      </Loaded>
      {other && <Diff id={id} other={other} />}
    </div>
  );
}

function Node({ tree, current }: { tree: SessionTree; current: string }): ReactNode {
  const { id, agent, status, usage, forkedAt, checkpoints, forks, children } = tree;
  const below = [...forks, ...children.slice(-MOST_CHILDREN)];
  return (
    <li>
      <div className="row" aria-current={id === current}>
        <Icon name={forkedAt === null ? 'sessions' : 'fork'} />
        <SessionLink id={id} />
        <span className="muted">{forkedAt === null ? agent : `forked at ${forkedAt}`}</span>
        {checkpoints.map(({ name, seq }) => (
          <a key={name} className="chip" href={href(['sessions', id, 'timeline'], { at: seq })}>
            {name}
          </a>
        ))}
        <span className="grow" />
        {id !== current && <a href={href(['sessions', current, 'branches'], { with: id })}>Compare</a>}
        <span className="muted">{dollars(usage.usd)}</span>
        <Badge status={status} />
      </div>
      {below.length > 0 && (
        <ul>
          {children.length > MOST_CHILDREN && (
            <li className="muted">{children.length - MOST_CHILDREN} earlier children are not shown.</li>
          )}
          {below.map((member) => (
            <Node key={member.id} tree={member} current={current} />
          ))}
        </ul>
      )}
    </li>
  );
}
