const PAUSE_MS = 1000;
const PASSING = [429, 502, 503, 504];

/** The server has said no, so trying again would not help. */
export class Refusal extends Error {}

/** A `fetch` that keeps trying while the server is away. Perdure runs a new message once, however often it is posted. */
export async function patientFetch(url: RequestInfo | URL, init: RequestInit | undefined, onAway: () => void) {
  for (;;) {
    const response = await fetch(url, init).catch(() => init?.signal?.throwIfAborted());
    if (response?.ok) return response;
    if (response && !PASSING.includes(response.status)) {
      const { detail } = await response.json().catch(() => ({}));
      throw new Refusal(detail ?? `The server answered ${response.status}.`);
    }
    onAway();
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
  }
}
