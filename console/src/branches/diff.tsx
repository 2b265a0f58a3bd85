import type { SessionDiff } from 'perdure/client';
import { type ReactNode, useMemo, useState } from 'react';
import { client } from '../data/connection';
import { asText, cached, dollars, duration, gist, tokens } from '../data/format';
import { useQuery } from '../data/query';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Changes } from '../ui/changes';
import { Facts } from '../ui/page';
import { SessionLink } from '../ui/session-link';
import { Loaded } from '../ui/states';
import { align } from './align';

type Branch = SessionDiff['branches'][number];
type Move = Branch['moves'][number];

const ROWS_AT_ONCE = 100;

export function Diff({ id, other }: { id: string; other: string }): ReactNode {
  const query = useQuery(`${id}/${other}`, () => client.diff(id, other), 4000);
  return (
    <Loaded query={query}>
      {({ sharedSeq, branches: [left, right] }) => (
        <section className="stack" aria-label="Comparison">
          <h2>{sharedSeq > 0 ? `The same up to event ${sharedSeq}, and then:` : 'These two share no history.'}</h2>
          {left && right && <Sides left={left} right={right} />}
        </section>
      )}
    </Loaded>
  );
}

function Sides({ left, right }: { left: Branch; right: Branch }): ReactNode {
  const [shown, setShown] = useState(ROWS_AT_ONCE);
  const pairs = useMemo(() => align(left.moves, right.moves, (move) => describe(move).join('\n')), [left, right]);
  return (
    <div className="card diff">
      <div className="sides">
        <Head branch={left} />
        <Head branch={right} />
      </div>
      {pairs.slice(0, shown).map((pair) => (
        <div key={`${pair.left?.seq}/${pair.right?.seq}`} className={pair.same ? 'sides' : 'sides changed'}>
          <Cell move={pair.left} other={pair.right} />
          <Cell move={pair.right} other={pair.left} />
        </div>
      ))}
      {pairs.length > shown && <Button onClick={() => setShown(shown + ROWS_AT_ONCE)}>Show more</Button>}
    </div>
  );
}

function Head({ branch: { id, status, usage, runningMs } }: { branch: Branch }): ReactNode {
  return (
    <header>
      <div className="row">
        <SessionLink id={id} /> <Badge status={status} />
      </div>
      <Facts
        facts={{
          Steps: usage.steps,
          Tokens: tokens(usage),
          Cached: cached(usage),
          Cost: dollars(usage.usd),
          Time: duration(runningMs),
        }}
      />
    </header>
  );
}

function Cell({ move, other }: { move?: Move; other?: Move }): ReactNode {
  if (!move) return <div className="absent" />;
  const [label, text] = describe(move);
  return (
    <div>
      <h4>{label}</h4>
      <Changes
        className={move.kind === 'call' ? 'prose id' : 'prose'}
        text={text}
        other={other?.kind === move.kind ? describe(other)[1] : text}
      />
    </div>
  );
}

function describe(move: Move): [label: string, text: string] {
  switch (move.kind) {
    case 'input':
      return ['Input', asText(move.input)];
    case 'reply':
      return ['Reply', move.text];
    case 'call':
      return [
        'Call',
        `${move.tool}(${asText(move.args, 0)})\n→ ${move.reused ? '[not run] ' : ''}${move.error?.message ?? asText(move.result, 0)}`,
      ];
    case 'decision':
      return ['Decision', move.by ? `${move.decision}, by ${move.by}` : move.decision];
    case 'child':
      return ['Child', `${move.status}: ${gist(move.output)}`];
    case 'end':
      return ['End of turn', move.status];
  }
}
