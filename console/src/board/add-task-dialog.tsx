import type { Board } from 'perdure/client';
import type { ReactNode } from 'react';
import { BY } from '../data/caller';
import { parseList, parseNumber, type Values } from '../data/form';
import { FormDialog } from '../ui/dialog';
import { Input, Select, TextArea } from '../ui/form';

export function AddTaskDialog({
  board,
  roles,
  onClose,
}: {
  board: Board;
  roles: string[];
  onClose(): void;
}): ReactNode {
  const add = ({ title = '', role, input, priority, dependsOn }: Values): Promise<unknown> =>
    board.add([{ title, role, input, priority: parseNumber(priority), dependsOn: parseList(dependsOn) }], BY);
  return (
    <FormDialog title="New task" verb="Add task" onSubmit={add} onClose={onClose}>
      <Input label="Title" name="title" required />
      <TextArea label="Details" name="input" />
      <div className="pair">
        <Select label="Role" name="role" options={roles} />
        <Input label="Priority" name="priority" type="number" placeholder="0" />
        <Input label="Depends on" name="dependsOn" placeholder="id, id" />
      </div>
    </FormDialog>
  );
}
