// A DEMO sign-in: anyone may be any customer, and staff share one code. Replace this file with your app's own.
import { randomBytes } from 'node:crypto';
import { Hono } from 'hono';
import { deleteCookie, setSignedCookie } from 'hono/cookie';
import { parseSigned } from 'hono/utils/cookie';
import { load } from './storage.js';

const CUSTOMERS = ['Customer A', 'Customer B'];
const STAFF = ['Staff'];
const COOKIE = { httpOnly: true, sameSite: 'Strict' } as const;
const SECRET = load('cookie-secret', randomBytes(32).toString('hex'));
export const STAFF_CODE = load('staff-code', randomBytes(6).toString('hex'));

/** What the page is told when it loads. */
export interface Account {
  user?: string;
  customers: string[];
  /** Undefined while the stand-in plays the model. */
  model?: string;
}

/** A signature covers only the value, so the list keeps a customer's cookie from passing for a staff cookie. */
async function nameIn(request: Request, cookie: string, names: string[]): Promise<string | undefined> {
  const signed = await parseSigned(request.headers.get('cookie') ?? '', SECRET, cookie);
  return names.find((name) => name === signed[cookie]);
}

export const customerOf = (request: Request) => nameIn(request, 'customer', CUSTOMERS);
export const staffOf = (request: Request) => nameIn(request, 'staff', STAFF);

export const signIn = new Hono()
  .get('/account', async (c) => {
    const model = process.env.PERDURE_MODEL || undefined;
    return c.json({ user: await customerOf(c.req.raw), customers: CUSTOMERS, model } satisfies Account);
  })
  .post('/sign-in', async (c) => {
    const { user } = await c.req.parseBody();
    if (typeof user !== 'string' || !CUSTOMERS.includes(user)) return c.text('There is no such customer.', 400);
    await setSignedCookie(c, 'customer', user, SECRET, COOKIE);
    return c.redirect('/', 303);
  })
  .post('/sign-out', (c) => {
    deleteCookie(c, 'customer');
    return c.redirect('/', 303);
  })
  .post('/staff/sign-in', async (c) => {
    const { code } = await c.req.parseBody();
    if (code !== STAFF_CODE) return c.redirect('/staff/?wrong-code', 303);
    await setSignedCookie(c, 'staff', 'Staff', SECRET, COOKIE);
    return c.redirect('/staff/', 303);
  })
  .post('/staff/sign-out', (c) => {
    deleteCookie(c, 'staff');
    return c.redirect('/staff/', 303);
  });
