import type { Task, TaskStatus } from 'perdure/client';
import { type ReactNode, useState } from 'react';
import { client } from '../data/connection';
import { useQuery } from '../data/query';
import { go, href, type Route } from '../data/route';
import { Badge } from '../ui/badge';
import { Button } from '../ui/button';
import { Page, Tabs } from '../ui/page';
import { Empty, Loaded } from '../ui/states';
import { AddTaskDialog } from './add-task-dialog';
import { TaskDialog } from './task-dialog';

const MOST_CARDS = 50;
const LANES: readonly (readonly [string, readonly TaskStatus[]])[] = [
  ['Blocked', ['blocked']],
  ['Ready', ['ready']],
  ['Running', ['running']],
  ['In review', ['review']],
  ['Finished', ['done', 'failed', 'cancelled']],
];

export function BoardPage({ route }: { route: Route }): ReactNode {
  const boards = useQuery('boards', () => client.boards());
  const [adding, setAdding] = useState(false);
  const [, name = boards.data?.[0], taskId] = route.path;
  const add = (
    <Button tone="primary" icon="plus" needs="operator" aria-keyshortcuts="n" onClick={() => setAdding(true)}>
      New task
    </Button>
  );
  return (
    <Page title="Board" about="Tasks, and the roles that work on them." actions={name && add}>
      <Loaded query={boards}>
        {(names) =>
          name === undefined ? (
            <Empty icon="board" title="No boards">
              Export a <code>{'board({ name, roles })'}</code> from the agent file, and its tasks show here.
            </Empty>
          ) : (
            <>
              <Tabs
                label="Boards"
                tabs={names.map((each) => ({ name: each, link: href(['board', each]), current: each === name }))}
              />
              <Lanes name={name} taskId={taskId} adding={adding} onAdded={() => setAdding(false)} />
            </>
          )
        }
      </Loaded>
    </Page>
  );
}

function Lanes({
  name,
  taskId,
  adding,
  onAdded,
}: {
  name: string;
  taskId?: string;
  adding: boolean;
  onAdded(): void;
}): ReactNode {
  const board = client.board(name);
  const query = useQuery(name, () => Promise.all([board.state(), board.finished({ limit: MOST_CARDS })]), 2000);
  return (
    <Loaded query={query}>
      {([{ tasks, counts, roles }, finished]) => (
        <div className="lanes">
          {LANES.map(([title, statuses]) => {
            const count = statuses.reduce((total, status) => total + counts[status], 0);
            const cards = (statuses.includes('done') ? finished.items : tasks).filter(({ status }) =>
              statuses.includes(status),
            );
            return (
              <section key={title} aria-label={title}>
                <h3>
                  {title} <span className="muted">{count}</span>
                </h3>
                {cards.slice(0, MOST_CARDS).map((task) => (
                  <Card key={task.id} board={name} task={task} />
                ))}
                {count > MOST_CARDS && <p className="muted">and {count - MOST_CARDS} more</p>}
              </section>
            );
          })}
          {adding && <AddTaskDialog board={board} roles={roles} onClose={onAdded} />}
          {taskId && <TaskDialog board={board} id={taskId} roles={roles} onClose={() => go(href(['board', name]))} />}
        </div>
      )}
    </Loaded>
  );
}

function Card({ board, task }: { board: string; task: Task }): ReactNode {
  return (
    <a className="card task" href={href(['board', board, task.id])} data-row>
      <span>{task.title.slice(0, 200)}</span>
      <span className="row">
        <span className="chip">{task.role}</span>
        {task.priority !== 0 && <span className="chip">priority {task.priority}</span>}
        {(task.status === 'failed' || task.status === 'cancelled') && <Badge status={task.status} />}
      </span>
      {task.status === 'blocked' && <small className="muted">After {task.dependsOn.join(', ')}</small>}
    </a>
  );
}
