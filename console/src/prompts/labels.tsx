import type { PromptInfo, PromptShare } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import type { Values } from '../data/form';
import { percent } from '../data/format';
import { sum } from '../ui/bar-chart';
import { Button } from '../ui/button';
import { FormDialog } from '../ui/dialog';
import { Input, Select } from '../ui/form';
import { type Column, Table } from '../ui/table';

export function targetOf(shares: readonly PromptShare[]): string {
  const total = sum(shares.map(({ weight }) => weight));
  return shares
    .map(({ version, weight }) => (shares.length > 1 ? `v${version} (${percent(weight / total)})` : `v${version}`))
    .join(', ');
}

export function Labels({ info }: { info: PromptInfo }): ReactNode {
  const [moving, setMoving] = useState<string>();
  const [undoing, setUndoing] = useState<string>();
  const columns: Column<[string, PromptShare[]]>[] = [
    { head: 'Label', cell: ([label]) => <b className="id">{label}</b> },
    { head: 'Points at', cell: ([, shares]) => targetOf(shares), className: 'fill' },
    {
      head: 'Change',
      className: 'number',
      cell: ([label]) =>
        label !== 'latest' && (
          <>
            <Button needs="admin" onClick={() => setMoving(label)}>
              Move
            </Button>{' '}
            <Button needs="admin" onClick={() => setUndoing(label)}>
              Roll back
            </Button>
          </>
        ),
    },
  ];
  return (
    <>
      <div className="row">
        <h2 className="grow">Labels</h2>
        <Button needs="admin" onClick={() => setMoving('')}>
          New label
        </Button>
      </div>
      <Table rows={Object.entries(info.labels)} columns={columns} keyOf={([label]) => label} />
      {moving !== undefined && <MoveDialog info={info} label={moving} onClose={() => setMoving(undefined)} />}
      {undoing && (
        <FormDialog
          title={`Roll back “${undoing}”?`}
          verb="Undo its last move"
          onSubmit={() => client.prompts.rollback(info.name, undoing, BY)}
          onClose={() => setUndoing(undefined)}
        >
          <p>It will point where it did before.</p>
        </FormDialog>
      )}
    </>
  );
}

function MoveDialog({ info, label, onClose }: { info: PromptInfo; label: string; onClose(): void }): ReactNode {
  const versions = Array.from(
    { length: info.versions },
    (_, index) => [String(info.versions - index), `v${info.versions - index}`] as const,
  );
  function move({ name = '', version, trial, share }: Values): Promise<PromptInfo> {
    const split = [
      { version: Number(version), weight: 100 - Number(share) },
      { version: Number(trial), weight: Number(share) },
    ];
    return client.prompts.label(info.name, name.trim(), trial ? split : Number(version), BY);
  }
  return (
    <FormDialog title="Point a label" verb="Save" onSubmit={move} onClose={onClose}>
      <Input label="Label" name="name" defaultValue={label} placeholder="production" required />
      <div className="pair">
        <Select label="Version" name="version" options={versions} />
        <Select label="Split with" name="trial" options={[['', 'No other'], ...versions]} />
        <Input label="Its share, in %" name="share" type="number" min="1" max="99" defaultValue="10" required />
      </div>
    </FormDialog>
  );
}
