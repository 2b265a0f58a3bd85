import type { ReactNode } from 'react';
import { href } from '../data/route';

export function SessionLink({ id, children }: { id: string; children?: ReactNode }): ReactNode {
  return (
    <a className="id" href={href(['sessions', id])} title={id} data-row>
      {children ?? id}
    </a>
  );
}
