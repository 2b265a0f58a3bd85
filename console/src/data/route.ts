import { signal, useSignal } from './signal';

// The view is in the fragment, so that links work under any base path and the server needs one page.
const fragment = signal(location.hash);
addEventListener('hashchange', () => fragment.set(location.hash));

type Parameters = Record<string, string | number | undefined>;

export interface Route {
  path: string[];
  query: Record<string, string | undefined>;
}

export function useRoute(): Route {
  const [path = '', search] = useSignal(fragment).slice(1).split('?');
  return { path: path.split('/').filter(Boolean).map(decode), query: Object.fromEntries(new URLSearchParams(search)) };
}

export function href(path: readonly string[], query: Parameters = {}): string {
  const given = Object.entries(query).flatMap(([name, value = '']) => (value === '' ? [] : [[name, String(value)]]));
  return `#/${path.map(encodeURIComponent).join('/')}${given.length > 0 ? `?${new URLSearchParams(given)}` : ''}`;
}

export function go(link: string): void {
  location.hash = link;
}

/** Changes the view's parameters without adding to the history. */
export function amend({ path, query }: Route, changes: Parameters): void {
  history.replaceState(null, '', href(path, { ...query, ...changes }));
  fragment.set(location.hash);
}

function decode(segment: string): string {
  try {
    return decodeURIComponent(segment);
  } catch {
    return segment;
  }
}
