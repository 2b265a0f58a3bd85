import type { PromptInfo } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { href, type Route } from '../data/route';
import { Button } from '../ui/button';
import { Page } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { type Column, Table } from '../ui/table';
import { Time } from '../ui/time';
import { targetOf } from './labels';
import { PromptPage } from './prompt-page';
import { SaveDialog } from './save-dialog';

const COLUMNS: Column<PromptInfo>[] = [
  {
    head: 'Prompt',
    cell: ({ name }) => (
      <a className="id" href={href(['prompts', name])} data-row>
        {name}
      </a>
    ),
  },
  {
    head: 'Labels',
    cell: ({ labels }) =>
      Object.entries(labels)
        .map(([label, shares]) => `${label} → ${targetOf(shares)}`)
        .join(' · '),
    className: 'fill muted',
  },
  { head: 'Versions', cell: ({ versions }) => versions, className: 'number' },
  { head: 'Updated', cell: ({ updatedAt }) => <Time at={updatedAt} />, className: 'number muted minor' },
];

export function PromptsPage({ route }: { route: Route }): ReactNode {
  const [, name] = route.path;
  return name === undefined ? <PromptList /> : <PromptPage name={name} route={route} />;
}

function PromptList(): ReactNode {
  const query = useQuery('prompts', () => client.prompts.list(), 10_000);
  const [saving, setSaving] = useState(false);
  const add = (
    <Button tone="primary" icon="plus" needs="admin" aria-keyshortcuts="n" onClick={() => setSaving(true)}>
      New prompt
    </Button>
  );
  return (
    <Page title="Prompts" about="Versioned instructions, and how each version has done." actions={add}>
      <Loaded query={query}>
        {(prompts) =>
          prompts.length > 0 ? (
            <Table rows={prompts} columns={COLUMNS} keyOf={({ name }) => name} />
          ) : (
            <Empty icon="prompts" title="No prompts yet">
              Save one here, and give an agent <code>{"instructions: prompt('NAME')"}</code>
            </Empty>
          )
        }
      </Loaded>
      {saving && <SaveDialog onClose={() => setSaving(false)} />}
    </Page>
  );
}
