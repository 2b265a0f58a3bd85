import {
  type AuthConfig,
  AuthCredentialTypes,
  type BaseCredentialService,
  type Context,
  REQUEST_CREDENTIAL_FUNCTION_CALL_NAME,
  State,
} from '@google/adk';
import { isRecord, type Json, messageOf, REDACTED, toJson } from '../adapter.js';

/** What may be logged of a request for a credential. */
export type CredentialRequest = { credentialKey: string; authScheme: Json; authUri?: string };

const TYPES: readonly unknown[] = Object.values(AuthCredentialTypes);
const HOLDERS = ['apiKey', 'http', 'oauth2', 'serviceAccount'];
const SECRET_FIELD =
  /^(apiKey|password|token|clientSecret|(access|refresh|id)Token|authCode|codeVerifier|privateKey|additionalHeaders)$/;
// A shorter value would be found in ordinary text.
const SHORTEST_SECRET = 6;

export const CREDENTIAL_TOOL: string = REQUEST_CREDENTIAL_FUNCTION_CALL_NAME;

/** Hands credentials from the user's service to tools, and keeps them out of all that the adapter logs. */
export class Credentials {
  readonly #service: BaseCredentialService | undefined;
  readonly #secrets = new Set<string>();

  constructor(service: BaseCredentialService | undefined) {
    this.#service = service;
  }

  get hasService(): boolean {
    return this.#service !== undefined;
  }

  /** Puts the credential where `getAuthResponse` looks for it. False if the service has none that can be used. */
  async supply(config: AuthConfig, context: Context): Promise<boolean> {
    const credential = await this.#service?.loadCredential(config, context);
    if (!credential) return false;
    this.#learn(credential);
    // A code can be exchanged only once, and its tokens could not be kept for a replay.
    if (credential.oauth2 && !credential.oauth2.accessToken) return false;
    // Not through the context, which would put it in an event.
    context.invocationContext.session.state[`${State.TEMP_PREFIX}${config.credentialKey}`] = credential;
    return true;
  }

  requestFor(config: AuthConfig): CredentialRequest {
    this.#learn(config);
    const authUri = config.exchangedAuthCredential?.oauth2?.authUri;
    const authScheme = toJson(config.authScheme) ?? null;
    return { credentialKey: config.credentialKey, authScheme, ...(authUri && { authUri }) };
  }

  /** Without the entries that hold a credential. They are left out whole, so that their tool requests it again. */
  loggableState(state: Record<string, unknown>): Record<string, unknown> {
    return Object.fromEntries(Object.entries(state).filter(([, value]) => !this.#holdsSecret(value)));
  }

  /** The value itself, if no secret is known. */
  redact(value: unknown): unknown {
    if (this.#secrets.size === 0 || value === undefined) return value;
    const clean = (_: string, item: unknown): unknown => (typeof item === 'string' ? this.redactText(item) : item);
    return JSON.parse(JSON.stringify(toJson(value) ?? null, clean));
  }

  /** The error itself, if it tells no secret. */
  redactError(error: unknown): unknown {
    const message = this.redactText(messageOf(error));
    return message === messageOf(error) ? error : new Error(message);
  }

  redactText(text: string): string {
    return [...this.#secrets].reduce((clean, secret) => clean.replaceAll(secret, REDACTED), text);
  }

  #holdsSecret(value: unknown): boolean {
    try {
      const json = toJson(value);
      return this.#learn(json) || JSON.stringify(this.redact(json)) !== JSON.stringify(json);
    } catch {
      // It is no JSON, so the log will refuse it, and say why.
      return false;
    }
  }

  /** Notes the secrets of each credential in `value`, and tells whether there was one. */
  #learn(value: unknown, inCredential = false, isSecret = false): boolean {
    if (typeof value === 'string' && isSecret && value.length >= SHORTEST_SECRET) this.#secrets.add(value);
    if (typeof value !== 'object' || value === null) return false;
    const isCredential = isRecord(value) && TYPES.includes(value.authType) && HOLDERS.some((name) => name in value);
    const inside = inCredential || isCredential;
    const found = Object.entries(value).map(([name, field]) =>
      this.#learn(field, inside, isSecret || (inside && SECRET_FIELD.test(name))),
    );
    return isCredential || found.includes(true);
  }
}
