import type { PromptVersion } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { amend, href, type Route } from '../data/route';
import { Button } from '../ui/button';
import { Choice } from '../ui/form';
import { Page } from '../ui/page';
import { Loaded } from '../ui/states';
import { Time } from '../ui/time';
import { Value } from '../ui/value';
import { Labels } from './labels';
import { Results } from './results';
import { SaveDialog } from './save-dialog';

export function PromptPage({ name, route }: { name: string; route: Route }): ReactNode {
  const query = useQuery(name, () => Promise.all([client.prompts.info(name), client.prompts.versions(name)]), 10_000);
  const [saving, setSaving] = useState(false);
  const versions = query.data?.[1] ?? [];
  const shown = versions.find(({ version }) => String(version) === route.query.version) ?? versions.at(-1);
  const add = (
    <Button tone="primary" icon="plus" needs="admin" aria-keyshortcuts="n" onClick={() => setSaving(true)}>
      New version
    </Button>
  );
  return (
    <Page title={name} about="A version never changes. Labels say which one agents get." actions={shown && add}>
      <Loaded query={query}>
        {([info]) => (
          <>
            <div className="versions">
              <nav className="card" aria-label="Versions">
                {versions.toReversed().map(({ version, note, by, time }) => (
                  <a
                    key={version}
                    href={href(['prompts', name], { version })}
                    aria-current={version === shown?.version}
                    data-row
                  >
                    <span className="clip">
                      <b>v{version}</b> {note}
                    </span>
                    <small className="muted">
                      {by} <Time at={time} />
                    </small>
                  </a>
                ))}
              </nav>
              {shown && <Template shown={shown} versions={versions} route={route} />}
            </div>
            <Labels info={info} />
            <Results name={name} route={route} />
          </>
        )}
      </Loaded>
      {saving && <SaveDialog from={shown} onClose={() => setSaving(false)} />}
    </Page>
  );
}

function Template({
  shown,
  versions,
  route,
}: {
  shown: PromptVersion;
  versions: PromptVersion[];
  route: Route;
}): ReactNode {
  const { name, version, template, variables } = shown;
  const from = Number(route.query.from ?? version - 1);
  const others = versions.flatMap((other) =>
    other === shown ? [] : [[String(other.version), `Changes from v${other.version}`] as const],
  );
  return (
    <div className="card padded stack">
      <div className="row">
        <h2>v{version}</h2>
        {variables.map((variable) => (
          <span key={variable} className="chip">
            {variable}
          </span>
        ))}
        <span className="grow" />
        <Choice
          aria-label="Compare with"
          options={[['0', 'Text only'], ...others]}
          value={from}
          onChange={({ target }) => amend(route, { from: target.value })}
        />
      </div>
      {from > 0 ? <Lines name={name} from={from} to={version} /> : <Value value={template} />}
    </div>
  );
}

function Lines({ name, from, to }: { name: string; from: number; to: number }): ReactNode {
  const query = useQuery(`${name}/${from}/${to}`, () => client.prompts.diff(name, from, to));
  const tags = { same: 'span', added: 'ins', removed: 'del' } as const;
  return (
    <Loaded query={query}>
      {({ lines }) => (
        <div className="code lines">
          {[...lines.entries()].map(([place, { change, text }]) => {
            const Line = tags[change];
            return <Line key={place}>{text}</Line>;
          })}
        </div>
      )}
    </Loaded>
  );
}
