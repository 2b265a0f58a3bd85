import { type ReactNode, useState } from 'react';

/** Its content is not rendered until it is opened, which keeps long lists of them cheap. */
export function Disclosure(props: {
  summary: ReactNode;
  className?: string;
  startOpen?: boolean;
  children: ReactNode;
}): ReactNode {
  const [open, setOpen] = useState(props.startOpen ?? false);
  return (
    <details className={props.className} open={open} onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary data-row>{props.summary}</summary>
      {open && <div className="disclosed stack">{props.children}</div>}
    </details>
  );
}
