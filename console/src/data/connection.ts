import { type Client, createClient } from 'perdure/client';
import { signal } from './signal';

// Servers under different base paths share an origin, and so its storage.
const KEY_ITEM = `perdure.key:${location.pathname}`;

export const key = signal(sessionStorage.getItem(KEY_ITEM) ?? localStorage.getItem(KEY_ITEM) ?? '');
export const reachable = signal(true);
/** Whether the server has turned down the present key, or the lack of one. */
export const refused = signal(false);
export const visible = signal(!document.hidden);
document.addEventListener('visibilitychange', () => visible.set(!document.hidden));

const url = new URL('.', location.href);

export const client: Client = createClient({ url, key: key.get, retrySeconds: 15, fetch: watchedFetch });

async function watchedFetch(address: string, init: RequestInit): Promise<Response> {
  const sentKey = key.get();
  try {
    const response = await fetch(address, init);
    reachable.set(response.status < 502);
    if (response.status === 401 && sentKey === key.get()) refused.set(true);
    return response;
  } catch (error) {
    if (!init.signal?.aborted) reachable.set(false);
    throw error;
  }
}

/** Keeps a key only once the server has accepted it. */
export async function signIn(secret: string, remember: boolean): Promise<void> {
  await createClient({ url, key: secret, retrySeconds: 3 }).me();
  signOut();
  (remember ? localStorage : sessionStorage).setItem(KEY_ITEM, secret);
  key.set(secret);
  refused.set(false);
}

export function signOut(): void {
  for (const storage of [sessionStorage, localStorage]) storage.removeItem(KEY_ITEM);
  key.set('');
  refused.set(true);
}
