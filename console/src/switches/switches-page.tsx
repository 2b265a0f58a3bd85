import type { Switch } from 'perdure/client';
import { type ReactNode, useContext, useState } from 'react';
import { useAction } from '../data/action';
import { useAgents } from '../data/agents';
import { BY, CallerContext } from '../data/caller';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { FormDialog } from '../ui/dialog';
import { Input, Select } from '../ui/form';
import { Page } from '../ui/page';
import { Empty, Loaded, Problem } from '../ui/states';
import { type Column, Table } from '../ui/table';
import { Time } from '../ui/time';

const KINDS = ['tool', 'agent', 'tenant'] as const;
const EFFECTS = {
  tool: 'Its calls get an error and do not run, even if they were approved.',
  agent: 'New sessions are refused. Others pause, keep their mail, and go on once it is on.',
  tenant: 'Every session pauses, and new ones are refused. They can still be read.',
};

export function SwitchesPage(): ReactNode {
  const query = useQuery('switches', () => client.switches.list(), 4000);
  const [turning, setTurning] = useState(false);
  const action = useAction();
  const turnOn = ({ kind, name }: Switch): ReactNode => (
    <Button needs="admin" disabled={action.busy} onClick={() => action.run(() => client.switches.on(kind, name, BY))}>
      Turn on
    </Button>
  );
  const columns: Column<Switch>[] = [
    {
      head: 'Off',
      cell: ({ kind, name }) => (
        <>
          <Badge status="off">{kind}</Badge> <b className="id">{name}</b>
        </>
      ),
    },
    { head: 'Reason', cell: ({ reason }) => reason, className: 'fill' },
    { head: 'By', cell: ({ by }) => by, className: 'minor' },
    { head: 'Since', cell: ({ time }) => <Time at={time} />, className: 'minor muted' },
    { head: 'Switch', cell: (off) => (off.tenant === '*' ? 'For all tenants' : turnOn(off)), className: 'number' },
  ];
  const turnOff = (
    <Button tone="danger" icon="switches" needs="admin" onClick={() => setTurning(true)}>
      Turn something off
    </Button>
  );
  return (
    <Page title="Switches" about="Stop a tool, an agent or everything, on every worker at once." actions={turnOff}>
      <Problem error={action.error} />
      <Loaded query={query}>
        {(switches) =>
          switches.length > 0 ? (
            <Table rows={switches} columns={columns} keyOf={({ kind, name, tenant }) => `${kind}/${tenant}/${name}`} />
          ) : (
            <Empty icon="switches" title="Everything is on">
              What is turned off shows here, with who did it and why.
            </Empty>
          )
        }
      </Loaded>
      {turning && <OffDialog onClose={() => setTurning(false)} />}
    </Page>
  );
}

function OffDialog({ onClose }: { onClose(): void }): ReactNode {
  const { tenant } = useContext(CallerContext);
  const agents = useAgents().map(({ name }) => name);
  const [kind, setKind] = useState<Switch['kind']>('tool');
  return (
    <FormDialog
      title="Turn something off"
      verb="Turn off"
      onClose={onClose}
      onSubmit={({ name = tenant, reason }) => client.switches.off(kind, name.trim(), { reason, ...BY })}
    >
      <Select
        label="What"
        options={KINDS}
        hint={EFFECTS[kind]}
        onChange={({ target }) => setKind(KINDS[target.selectedIndex] ?? kind)}
      />
      {kind === 'tool' && <Input label="Tool" name="name" required hint="Its exact name, which is not checked." />}
      {kind === 'agent' && <Select label="Agent" name="name" options={agents} />}
      <Input label="Reason" name="reason" />
    </FormDialog>
  );
}
