import type { Budget } from 'perdure/client';
import type { ReactNode } from 'react';
import { BY } from '../data/caller';
import { client } from '../data/connection';
import { parseNumber, type Values } from '../data/form';
import { FormDialog } from '../ui/dialog';
import { Input, Select } from '../ui/form';

const PERIODS = [
  ['', 'Never'],
  ['day', 'Each day'],
  ['month', 'Each month'],
] as const;

export function BudgetDialog({ budget, onClose }: { budget: Partial<Budget>; onClose(): void }): ReactNode {
  function save({ name = '', usd, tokens, per }: Values): Promise<Budget> {
    const caps = { usd: parseNumber(usd) ?? null, tokens: parseNumber(tokens) ?? null };
    return client.budgets.set(name.trim(), { ...caps, per: per === 'day' || per === 'month' ? per : null }, BY);
  }
  return (
    <FormDialog title={budget.name ? 'Edit budget' : 'New budget'} verb="Save" onSubmit={save} onClose={onClose}>
      <Input
        label="Name"
        name="name"
        defaultValue={budget.name}
        readOnly={Boolean(budget.name)}
        required
        hint="@tenant covers every session. Sessions that wait on a budget go on when it is raised."
      />
      <div className="pair">
        <Input
          label="Dollars"
          name="usd"
          type="number"
          min="0"
          step="any"
          placeholder="No cap"
          defaultValue={budget.usd ?? ''}
        />
        <Input
          label="Tokens"
          name="tokens"
          type="number"
          min="0"
          placeholder="No cap"
          defaultValue={budget.tokens ?? ''}
        />
        <Select label="Resets" name="per" options={PERIODS} defaultValue={budget.per ?? ''} />
      </div>
    </FormDialog>
  );
}
