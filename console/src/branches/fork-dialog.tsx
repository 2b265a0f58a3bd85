import type { ForkOptions, SessionState } from 'perdure/client';
import type { ReactNode } from 'react';
import { inputFor, useAgents } from '../data/agents';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import { parseList, parseNumber, type Values } from '../data/form';
import { go, href } from '../data/route';
import { FormDialog } from '../ui/dialog';
import { Input, Select, TextArea } from '../ui/form';

/** The last event to keep, and a message to offer for editing. */
export type ForkPoint = { at: number; input?: string };

const EFFECTS: readonly (readonly [NonNullable<ForkOptions['effects']>, string])[] = [
  ['ask', 'Ask before each one'],
  ['recorded', 'Reuse recorded results, or else ask'],
  ['live', 'Run them for real'],
];

export function ForkDialog({
  state,
  point,
  onClose,
}: {
  state: SessionState;
  point: ForkPoint;
  onClose(): void;
}): ReactNode {
  const agent = useAgents().find(({ name }) => name === state.agent);
  async function fork({ input, id, model, instructions, promptVersion, tools, effects }: Values): Promise<void> {
    const branch = await client.session(state.id).fork({
      at: point.at,
      id: id?.trim(),
      input: input && inputFor(agent, input),
      effects: EFFECTS.find(([name]) => name === effects)?.[0],
      model: model?.trim(),
      instructions,
      promptVersion: parseNumber(promptVersion),
      tools: parseList(tools),
      ...BY,
    });
    go(href(['sessions', branch.id]));
  }
  return (
    <FormDialog title={`Fork after event ${point.at}`} verb="Create fork" onSubmit={fork} onClose={onClose}>
      <TextArea
        label="New message"
        name="input"
        defaultValue={point.input}
        hint="Without one, the fork carries on from that event."
      />
      <Select
        label="Calls with side effects"
        name="effects"
        options={EFFECTS}
        hint="A fork copies history, not the world: what was charged stays charged."
      />
      <TextArea label="Other instructions" name="instructions" rows={2} placeholder="Unchanged" />
      <div className="pair">
        <Input label="Other model" name="model" placeholder="provider/model" />
        <Input label="Tools to keep" name="tools" placeholder="All" />
      </div>
      <div className="pair">
        <Input label="Prompt version" name="promptVersion" type="number" min="1" placeholder="Unchanged" />
        <Input label="Id" name="id" placeholder="Generated" />
      </div>
    </FormDialog>
  );
}
