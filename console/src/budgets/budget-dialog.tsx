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
  function save({ name = '', usd, tokens, units, per }: Values): Promise<Budget> {
    // A budget that has never had units must not start to count them without a cap.
    const noUnits = budget.units === undefined ? undefined : null;
    const caps = {
      usd: parseNumber(usd) ?? null,
      tokens: parseNumber(tokens) ?? null,
      units: parseNumber(units) ?? noUnits,
    };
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
        <Input
          label="Units"
          name="units"
          type="number"
          min="0"
          placeholder="No cap"
          defaultValue={budget.units ?? ''}
        />
        <Select label="Resets" name="per" options={PERIODS} defaultValue={budget.per ?? ''} />
      </div>
    </FormDialog>
  );
}
