import { isPerdureError } from '../../../kernel/errors.js';
import type { Core } from '../../../runtime/core.js';
import { hasRole } from '../../../store/keys.js';
import { answerRequest } from '../../inbox/operations.js';
import { perform } from '../../operation.js';
import { endOfRequest } from '../queries.js';
import { isShownWhole } from './blocks.js';
import { findByButton } from './button.js';
import type { Click } from './payload.js';
import type { Person, SlackSettings } from './settings.js';
import { type Subject, verdict } from './wording.js';

/** What came of a click. A click that came too late has both parts. */
export interface Outcome {
  /** Why the answer was not used. It is for the clicker alone. */
  refusal?: string;
  /** What the message should now say, in place of its buttons. */
  decided?: { subject: Subject; verdict: string };
}

/** Any other error is a fault, whose message may name hosts and files. */
const REFUSALS = ['conflict', 'forbidden', 'invalid_input', 'limit_exceeded', 'not_found'] as const;

export function mayAnswer({ role }: Person): boolean {
  return hasRole(role, answerRequest.role);
}

/** Answers a request as the person who clicked. The click must be known to come from Slack. */
export async function answerClick(core: Core, { people }: SlackSettings, click: Click): Promise<Outcome> {
  const { member, decision } = click;
  const person = people.get(member);
  if (!person)
    return {
      refusal: `You are not among those who may answer. Ask whoever runs Perdure to add your member id, ${member}, to "people" (or PERDURE_SLACK_PEOPLE).`,
    };
  const { name, role, tenant } = person;
  if (!mayAnswer(person)) return { refusal: `Answering needs the role ${answerRequest.role}, and yours is ${role}.` };
  const found = await findByButton({ core, tenant }, click.value);
  if (!found)
    return {
      refusal: `Your tenant, "${tenant}", has no such request. Its session has been removed, or is another tenant's.`,
    };
  const { root, row } = found;
  const subject = { tenant, rootSessionId: root.id, request: row.request };
  if (decision === 'approve' && !isShownWhole(subject))
    return { refusal: 'This request is too long to show in Slack. Read it in the console, and approve it there.' };

  await core.roster.refresh();
  const params = { id: root.id, request: row.request.id };
  try {
    // The operation is handed the root that the button names. Looking it up by its public id could find a newer one.
    await perform(answerRequest, { core, tenant, params, remote: true, callerName: name }, root, { decision });
    return { decided: { subject, verdict: verdict(row.request, { decision, by: name }) } };
  } catch (error) {
    if (!isPerdureError(error) || !REFUSALS.some((code) => code === error.code)) throw error;
    // The request may have ended elsewhere, or an earlier update of its message may have been lost.
    const end = await endOfRequest(core.store.database, row);
    const decided = end && { subject, verdict: verdict(row.request, end) };
    return { refusal: core.secrets.scrubText(error.message), decided };
  }
}
