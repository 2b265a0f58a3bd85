import type * as Acp from '@agentclientprotocol/sdk';
import { isRecord, type Json, messageOf } from '../adapter.js';

type Choice = 'mode' | 'model';
type Agent = Acp.ClientConnection['agent'];
type Select = Extract<Acp.SessionConfigOption, { type: 'select' }>;

/** The ids of the mode and the model to work with. */
export type Choices = { [Name in Choice]?: string };
/** The ids of the config options that set them. A mode without one is set by `session/set_mode`. */
export type Selectors = { [Name in Choice]?: string };
/** What an assistant says of an ACP session as it opens. */
export type Offer = Pick<Acp.NewSessionResponse, 'sessionId' | 'modes' | 'configOptions'>;

/**
 * Sets the model and then the mode, since the modes on offer may depend on the model. Throws unless both took.
 * `before` is given for a session that was reloaded, of which an assistant need not list the choices again.
 */
export async function choose(
  agent: Agent,
  offer: Offer,
  choices: Choices,
  before: Selectors | undefined,
): Promise<Selectors | undefined> {
  const { sessionId } = offer;
  const blind = offer.modes || offer.configOptions ? undefined : before;
  const selectors: Selectors = {};
  let { configOptions } = offer;
  for (const name of ['model', 'mode'] as const) {
    const value = choices[name];
    if (value === undefined) continue;
    const configId = blind ? rememberedFor(name, blind) : selectorFor(name, value, { ...offer, configOptions });
    const refused = (error: unknown): never => {
      throw new Error(`It refused the ${name} "${value}": ${messageOf(error)}`);
    };
    if (configId === undefined) await agent.request('session/set_mode', { sessionId, modeId: value }).catch(refused);
    else {
      const request: Acp.SetSessionConfigOptionRequest = { sessionId, configId, value };
      const reply = await agent.request('session/set_config_option', request).catch(refused);
      configOptions = reply.configOptions;
      selectors[name] = configId;
    }
  }
  checkTaken(choices, selectors, configOptions ?? []);
  return Object.keys(selectors).length > 0 ? selectors : undefined;
}

/** The mode to which an update says that the assistant has switched, if it says so. */
export function modeAfter(update: Json, selectors: Selectors | undefined): string | undefined {
  if (!isRecord(update)) return undefined;
  if (update.sessionUpdate === 'current_mode_update') return String(update.currentModeId);
  if (update.sessionUpdate !== 'config_option_update' || !Array.isArray(update.configOptions)) return undefined;
  const option: unknown = update.configOptions.find((each) => isRecord(each) && each.id === selectors?.mode);
  return isRecord(option) ? String(option.currentValue) : undefined;
}

function rememberedFor(name: Choice, before: Selectors): string | undefined {
  return name === 'mode' ? before.mode : (before.model ?? 'model');
}

/** The config option that takes the value, or undefined for one of the older `modes`. Throws if it is not on offer. */
function selectorFor(name: Choice, value: string, { modes, configOptions }: Offer): string | undefined {
  const selects = (configOptions ?? []).filter((option) => option.type === 'select');
  const named = selects.filter(({ category, id }) => category === name || id === name);
  const older = name === 'mode' && named.length === 0 ? (modes?.availableModes.map(({ id }) => id) ?? []) : [];
  if (older.includes(value)) return undefined;
  // An assistant need not give its options a category.
  const candidates = named.length + older.length > 0 ? named : selects.filter(({ category }) => !category);
  const found = candidates.find((option) => valuesOf(option).includes(value));
  if (found) return found.id;
  const offered = [...older, ...candidates.flatMap(valuesOf)];
  const hint = offered.length > 0 ? `It offers: ${offered.join(', ')}.` : `It offers no choice of ${name} over ACP.`;
  throw new Error(`It has no ${name} "${value}". ${hint}`);
}

function valuesOf({ options }: Select): string[] {
  return options.flatMap((each) => ('group' in each ? each.options : [each])).map(({ value }) => value);
}

/** An assistant may answer with another value than it was given, or change one option to suit another. */
function checkTaken(choices: Choices, selectors: Selectors, options: readonly Acp.SessionConfigOption[]): void {
  for (const name of ['model', 'mode'] as const) {
    const current = options.find(({ id }) => id === selectors[name])?.currentValue;
    if (current !== undefined && current !== choices[name])
      throw new Error(`It was given the ${name} "${choices[name]}", but chose "${current}".`);
  }
}
