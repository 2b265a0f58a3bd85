import type { ComponentType } from 'react';
import { BoardPage } from '../board/board-page';
import { BudgetsPage } from '../budgets/budgets-page';
import type { Route } from '../data/route';
import { EvalsPage } from '../evals/evals-page';
import { InboxPage } from '../inbox/inbox-page';
import { PromptsPage } from '../prompts/prompts-page';
import { SchedulesPage } from '../schedules/schedules-page';
import { SessionsPage } from '../sessions/sessions-page';
import { SwitchesPage } from '../switches/switches-page';
import type { IconName } from '../ui/icon';

interface Section {
  /** The first part of its links, and the name of its icon. */
  name: IconName;
  title: string;
  /** Pressed after `g`. */
  letter: string;
  View: ComponentType<{ route: Route }>;
}

/** A part of the console is a folder, and one line here. */
export const SECTIONS: readonly Section[] = [
  { name: 'sessions', title: 'Sessions', letter: 's', View: SessionsPage },
  { name: 'inbox', title: 'Inbox', letter: 'i', View: InboxPage },
  { name: 'board', title: 'Board', letter: 'b', View: BoardPage },
  { name: 'schedules', title: 'Schedules', letter: 'c', View: SchedulesPage },
  { name: 'prompts', title: 'Prompts', letter: 'p', View: PromptsPage },
  { name: 'evals', title: 'Evaluations', letter: 'e', View: EvalsPage },
  { name: 'budgets', title: 'Budgets', letter: 'm', View: BudgetsPage },
  { name: 'switches', title: 'Switches', letter: 'o', View: SwitchesPage },
];
