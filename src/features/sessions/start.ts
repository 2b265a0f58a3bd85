import type { Definition } from '../../definition/definition.js';
import type { Fields } from '../../kernel/events.js';
import { redactionsFor } from '../../runtime/guards.js';
import type { Caps } from '../../store/budgets.js';
import { acceptInput, acceptMetadata, acceptText, acceptUser } from '../accept.js';
import { acceptCaps, findBudget } from '../budgets/caps.js';
import type { TenantScope } from '../operation.js';
import type { StartOptions } from './api.js';
import { type Creation, createOnce, type Extras, newRoot } from './create.js';
import { checkPriced } from './priced.js';

/** Stores a new session with its first message, and tells whether an identical request had made it already. */
export async function createSession(
  scope: TenantScope,
  agent: string | Definition,
  given: unknown,
  { id, budget, user, by, bind, metadata }: Omit<StartOptions, 'budget'> & { budget?: string | Caps },
  { face, inherited = {}, before }: Extras = {},
): Promise<Creation> {
  const { core, tenant } = scope;
  const harness = core.registry.nameOf(agent);
  const input = await acceptInput(core, harness, given);
  const mail = {
    id: face?.mailId ?? 'start',
    body: { kind: 'message', input, by: acceptText(core, 'by', by) },
  } as const;
  const session = newRoot(core, tenant, harness, id, { input, user, budget, bind, metadata });
  // Its guardrails and policies rest on these two, on whichever worker it runs.
  const redactions = redactionsFor(core, { harness });
  const guards: Fields = { ...(redactions.length > 0 && { redactions }), ...(bind && { bound: bind }) };
  session.settings.inherited = {
    ...guards,
    ...(metadata && { metadata: acceptMetadata(core, metadata) }),
    ...inherited,
  };
  if (user !== undefined) session.settings.own.user = acceptUser(core, user);
  if (face) session.settings.own.face = face.name;
  await checkPriced(core, session, budget);
  if (typeof budget === 'string') session.settings.inherited.budgets = [(await findBudget(scope, budget)).name];
  else if (budget !== undefined) {
    const own = `session:${session.uid}`;
    // The cap goes in first, so that the session is never without it.
    if (!(await core.store.find(tenant, session.id))) await core.budgets.set(tenant, own, acceptCaps(budget));
    session.settings.inherited.budgets = [own];
  }
  return createOnce(core, session, [mail], { before });
}
