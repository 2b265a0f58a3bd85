const PATHS = {
  bag: 'M5 8h14l1 12H4zM9 11V7a3 3 0 0 1 6 0v4',
  check: 'm5 12 5 5 9-10',
  clip: 'm20 11-8 8a5 5 0 0 1-7-7l8-8a3.3 3.3 0 0 1 5 5l-8 8a1.6 1.6 0 0 1-2.5-2.5L15 7',
  clock: 'M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zm0 4v5l3 2',
  cross: 'm6 6 12 12M18 6 6 18',
  edit: 'm4 20 1-4L16 5l3 3L8 19z',
  menu: 'M4 7h16M4 12h16M4 17h16',
  plus: 'M12 5v14M5 12h14',
  redo: 'M20 4v5h-5M19.5 9A8 8 0 1 0 20 13',
  send: 'M12 19V5m-6 6 6-6 6 6',
  stop: 'M7 7h10v10H7z',
};

export function Icon({ name, className = '' }: { name: keyof typeof PATHS; className?: string }) {
  return (
    <svg className={`icon ${className}`} viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
