import type { PromptVersion } from 'perdure/client';
import type { ReactNode } from 'react';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import type { Values } from '../data/form';
import { go, href } from '../data/route';
import { FormDialog } from '../ui/dialog';
import { Input, TextArea } from '../ui/form';

export function SaveDialog({ from, onClose }: { from?: PromptVersion; onClose(): void }): ReactNode {
  async function save({ name = '', template = '', note }: Values): Promise<void> {
    const saved = await client.prompts.save(name.trim(), template, { note, ...BY });
    go(href(['prompts', saved.name], { version: saved.version }));
  }
  return (
    <FormDialog title={from ? 'New version' : 'New prompt'} verb="Save" onSubmit={save} onClose={onClose}>
      <Input label="Name" name="name" defaultValue={from?.name} readOnly={Boolean(from)} required />
      <TextArea
        label="Template"
        name="template"
        className="id"
        rows={10}
        defaultValue={from?.template}
        required
        hint="Saving moves the label “latest”, and so changes the agents that follow it."
      />
      <Input label="Note" name="note" placeholder="What changed, and why" />
    </FormDialog>
  );
}
