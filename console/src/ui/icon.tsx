import type { ReactNode } from 'react';

const PATHS = {
  sessions: 'M4 5h16v11H10l-4 4v-4H4z',
  inbox: 'M3 13l3-8h12l3 8v6H3zM3 13h5l1 3h6l1-3h5',
  board: 'M4 4h4v16H4zM10 4h4v10h-4zM16 4h4v13h-4z',
  schedules: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zM12 7v5l3 2',
  budgets: 'M3 7h18v12H3zM3 7l3-3h11v3M16 13h2',
  switches: 'M12 3v9M7 6a8 8 0 1 0 10 0',
  prompts: 'M6 3h9l4 4v14H6zM9 12h7M9 16h5',
  evals: 'M4 4v16h16M8 15l4-5 3 3 5-7',
  fork: 'M7 4v16M7 14c0-4 10-2 10-7V4',
  tool: 'M5 7l5 5-5 5M13 17h6',
  plus: 'M12 5v14M5 12h14',
  close: 'M6 6l12 12M18 6L6 18',
  theme: 'M20 14A8 8 0 0 1 10 4a8 8 0 1 0 10 10z',
  keyboard: 'M3 7h18v11H3zM7 11h.1M12 11h.1M17 11h.1M8 15h8',
  leave: 'M10 4H5v16h5M15 8l4 4-4 4M19 12H9',
  alert: 'M12 4l9 16H3zM12 10v4M12 17v.1',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): ReactNode {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
