import { createClient } from 'perdure/client';

/** The browser sends the sign-in cookie with each request, so the page holds no key. */
export const client = createClient({ url: `${location.origin}/agents`, retrySeconds: 3600 });
