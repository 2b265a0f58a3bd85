import type { Board, Task } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { useAction } from '../data/action';
import { BY } from '../data/caller';
import { useQuery } from '../data/query';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Dialog } from '../ui/dialog';
import { Form, Input, Select } from '../ui/form';
import { Facts } from '../ui/page';
import { SessionLink } from '../ui/session-link';
import { Loaded, Problem } from '../ui/states';
import { Time } from '../ui/time';
import { Labelled, Value } from '../ui/value';

export function TaskDialog({
  board,
  id,
  roles,
  onClose,
}: {
  board: Board;
  id: string;
  roles: string[];
  onClose(): void;
}): ReactNode {
  const query = useQuery(id, () => board.task(id), 2000);
  return (
    <Dialog title={`Task ${id}`} onClose={onClose}>
      <Loaded query={query}>
        {(task) => (
          <>
            <Value value={task.title} prose />
            <Facts facts={factsOf(task)} />
            <Labelled label="Input" value={task.input} />
            <Labelled label="Notes" value={task.notes.length > 0 ? task.notes : null} />
            <Labelled label="Result" value={task.result} />
            <Labelled label="Error" value={task.error} />
            {task.status === 'review' && <a href="#/inbox">Reviews by people are in the inbox</a>}
            {!['done', 'failed', 'cancelled'].includes(task.status) && (
              <Actions board={board} task={task} roles={roles} />
            )}
          </>
        )}
      </Loaded>
    </Dialog>
  );
}

function factsOf({ status, role, attempts, assignee, lease, dependsOn, updatedAt }: Task): Record<string, ReactNode> {
  return {
    Status: <Badge status={status} />,
    Role: role,
    Attempts: attempts,
    Assignee: assignee && !lease ? <SessionLink id={assignee} /> : assignee,
    'Depends on': dependsOn.join(', ') || null,
    Updated: <Time at={updatedAt} />,
  };
}

function Actions({ board, task, roles }: { board: Board; task: Task; roles: string[] }): ReactNode {
  const [handing, setHanding] = useState(false);
  const action = useAction();
  const done = (): void => setHanding(false);
  if (handing)
    return (
      <Form
        verb="Hand on"
        onCancel={done}
        onSubmit={({ role = '', note = '' }) => board.handOn(task.id, { role, note, ...BY }).then(done)}
      >
        <Select label="To" name="role" options={roles} />
        <Input label="Note" name="note" required />
      </Form>
    );
  return (
    <div className="row actions">
      {(task.status === 'ready' || task.status === 'blocked') && (
        <Button needs="operator" onClick={() => setHanding(true)}>
          Hand on
        </Button>
      )}
      <Button
        tone="danger"
        needs="operator"
        disabled={action.busy}
        onClick={() => action.run(() => board.cancel(task.id, BY))}
      >
        Cancel task
      </Button>
      <Problem error={action.error} />
    </div>
  );
}
