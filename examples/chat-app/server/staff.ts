// All that staff can do: list the approvals that are theirs to give, and answer them.
import { Hono } from 'hono';
import { PerdureError, type Request, type Runtime } from 'perdure';
import { z } from 'zod';
import { type Order, ordersOf } from './orders.js';
import { staffOf } from './sign-in.js';

export type Approval = Request & { customer?: string; order?: Order };

const Answer = z.object({ sessionId: z.string(), id: z.string(), decision: z.enum(['approve', 'deny']) });

export function staffRoutes(runtime: Runtime) {
  /** The order comes from the shop's records, so that staff need not take the model's word for it. */
  async function withFacts(request: Request): Promise<Approval> {
    const { user } = await runtime.session(request.sessionId).state();
    const orders = ordersOf(user).list();
    return { ...request, customer: user, order: orders.find(({ id }) => id === Object(request.args).order) };
  }

  return new Hono<{ Variables: { staff: string } }>()
    .use(async (c, next) => {
      const staff = await staffOf(c.req.raw);
      if (!staff) return c.text('Sign in as staff.', 401);
      c.set('staff', staff);
      return next();
    })
    .get('/', async (c) => {
      const { items } = await runtime.requests({ limit: 1000 });
      const forStaff = items.filter(({ kind, approver }) => kind === 'approval' && approver !== 'user');
      return c.json(await Promise.all(forStaff.map(withFacts)));
    })
    .post('/', async (c) => {
      const { data } = Answer.safeParse(await c.req.json().catch(() => undefined));
      if (!data) return c.text('Send a sessionId, an id and a decision.', 400);
      try {
        await runtime.session(data.sessionId).answer(data.id, { decision: data.decision, by: c.var.staff });
        return c.body(null, 204);
      } catch (error) {
        // A colleague has answered first, or the customer has withdrawn the request.
        if (error instanceof PerdureError) return c.text(error.message, 409);
        throw error;
      }
    });
}
