import { type ReactNode, useState } from 'react';
import { inputFor, takesJson, useAgents } from '../data/agents';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import type { Values } from '../data/form';
import { go, href } from '../data/route';
import { FormDialog } from '../ui/dialog';
import { Disclosure } from '../ui/disclosure';
import { Input, Select, TextArea } from '../ui/form';
import { Value } from '../ui/value';

export function StartDialog({ onClose }: { onClose(): void }): ReactNode {
  const agents = useAgents();
  const [chosen, setChosen] = useState<string>();
  const agent = agents.find(({ name }) => name === chosen) ?? agents[0];
  async function start({ input, id, usd }: Values): Promise<void> {
    if (!agent) throw new Error('This server has no agents. Start it with: perdure serve agent.ts');
    const budget = usd === undefined ? undefined : { usd: Number(usd) };
    const session = await client.start(agent.name, inputFor(agent, input), { id: id?.trim(), budget, ...BY });
    go(href(['sessions', session.id]));
  }
  return (
    <FormDialog title="New session" verb="Start" onSubmit={start} onClose={onClose}>
      <Select
        label="Agent"
        hint={agent?.description}
        options={agents.map(({ name }) => name)}
        onChange={({ target }) => setChosen(target.value)}
      />
      <TextArea label={takesJson(agent) ? 'Input, as JSON' : 'Message'} name="input" rows={4} required />
      {takesJson(agent) && (
        <Disclosure summary="The input's schema">
          <Value value={agent?.input} />
        </Disclosure>
      )}
      <div className="pair">
        <Input label="Id" name="id" placeholder="Generated" />
        <Input label="Cap in dollars" name="usd" type="number" min="0" step="any" placeholder="None" />
      </div>
    </FormDialog>
  );
}
