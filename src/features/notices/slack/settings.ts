import { messageOf } from '../../../kernel/errors.js';
import { isRecord } from '../../../kernel/json.js';
import { checkKeys, misconfigured } from '../../../kernel/options.js';
import type { SlackNoticeOptions } from '../../../runtime/feature-options.js';
import { ROLES, type StaffRole } from '../../../store/keys.js';
import type { SlackConnection } from '../../../toolkits/options.js';
import { CHANNEL_ID, slackToken } from '../../../toolkits/slack/client.js';
import { acceptChoice, acceptName } from '../../accept.js';

/** Who a member of Slack is to Perdure. */
export interface Person {
  name: string;
  role: StaffRole;
  tenant: string;
}

export interface SlackSettings extends SlackConnection {
  channel: string;
  signingSecret: string | undefined;
  /** By member id. It is empty unless there is a signing secret. */
  people: ReadonlyMap<string, Person>;
}

const SUBJECT = 'Slack notices';
const PEOPLE = `${SUBJECT}, in "people" (or PERDURE_SLACK_PEOPLE)`;
const MEMBER_ID = /^[UW][A-Z\d]{2,}$/;

/** The option, with what it leaves out taken from the environment, and checked. Undefined without a channel. */
export function slackSettingsOf(
  given: SlackNoticeOptions | undefined,
  env: NodeJS.ProcessEnv = process.env,
): SlackSettings | undefined {
  const options = given ?? (env.PERDURE_SLACK_CHANNEL ? { channel: env.PERDURE_SLACK_CHANNEL } : undefined);
  if (!options) return undefined;
  checkKeys(SUBJECT, options, ['channel', 'token', 'apiUrl', 'signingSecret', 'people']);
  const { channel, apiUrl, signingSecret: secret = env.SLACK_SIGNING_SECRET } = options;
  if (!CHANNEL_ID.test(channel))
    throw misconfigured(SUBJECT, '"channel" (or PERDURE_SLACK_CHANNEL) must be an id, like C0123456789.');
  const token = slackToken(SUBJECT, options);
  // Anyone can sign with an empty secret.
  const signingSecret = (typeof secret === 'string' && secret.trim()) || undefined;
  const people = acceptPeople(options.people ?? parsePeople(env.PERDURE_SLACK_PEOPLE ?? ''));
  if (people.size > 0 && !signingSecret)
    throw misconfigured(
      SUBJECT,
      'the buttons for "people" (or PERDURE_SLACK_PEOPLE) need the Slack app\'s signing secret. Set "signingSecret" or SLACK_SIGNING_SECRET.',
    );
  return { channel, token, apiUrl, signingSecret, people };
}

/** The parts of an entry are divided by "/", since a name may hold ":" and "@". */
function parsePeople(text: string): Record<string, object> {
  const people = new Map<string, object>();
  for (const entry of text.split(/[\s,]+/).filter(Boolean)) {
    const [, id, name, role, tenant] = /^([^=]+)=([^/]+)\/([^/]+)(?:\/([^/]+))?$/.exec(entry) ?? [];
    if (id === undefined)
      throw misconfigured(PEOPLE, `"${entry}" must look like U0123456789=alice/operator, with an optional /TENANT.`);
    if (people.has(id)) throw misconfigured(PEOPLE, `it lists ${id} twice. A member has one name, role and tenant.`);
    people.set(id, { name, role, tenant });
  }
  return Object.fromEntries(people);
}

function acceptPeople(people: unknown): Map<string, Person> {
  if (!isRecord(people)) throw misconfigured(PEOPLE, 'expected an object with a { name, role } for each member id.');
  return new Map(Object.entries(people).map(([id, person]) => [id, acceptPerson(id, person)]));
}

function acceptPerson(id: string, person: unknown): Person {
  if (!MEMBER_ID.test(id))
    throw misconfigured(PEOPLE, `"${id}" must be a member id, like U0123456789. Copy it from the person's profile.`);
  const subject = `${PEOPLE}, for ${id}`;
  checkKeys(subject, person, ['name', 'role', 'tenant']);
  const { name, role, tenant = 'default' } = Object(person);
  try {
    return {
      name: acceptName('person', name),
      role: acceptChoice('role', role, ROLES),
      tenant: acceptName('tenant', tenant),
    };
  } catch (error) {
    throw misconfigured(subject, messageOf(error));
  }
}
