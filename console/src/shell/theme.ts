const THEME_ITEM = 'perdure.theme';

/** Until one is chosen, the system's applies. */
export function applyTheme(): void {
  const system = matchMedia('(prefers-color-scheme: dark)').matches ? 'dark' : 'light';
  document.documentElement.dataset.theme = localStorage.getItem(THEME_ITEM) ?? system;
}

export function toggleTheme(): void {
  localStorage.setItem(THEME_ITEM, document.documentElement.dataset.theme === 'dark' ? 'light' : 'dark');
  applyTheme();
}

matchMedia('(prefers-color-scheme: dark)').addEventListener('change', applyTheme);
