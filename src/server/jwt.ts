import { createRemoteJWKSet, customFetch, errors, type JWTPayload, jwtVerify } from 'jose';
import { PerdureError } from '../kernel/errors.js';
import { isRecord } from '../kernel/json.js';
import { checkKeys, misconfigured } from '../kernel/options.js';
import { proxiedFetch } from '../net/proxy.js';
import { ALL_ROLES, ROLES } from '../store/keys.js';
import { isLoopback } from './local.js';
import type { Identity, JwtOptions } from './options.js';
import { HttpError } from './problem.js';

export type TokenVerifier = (token: string) => Promise<Identity & { expiresAt: number }>;

const CLOCK_SKEW_SECONDS = 5;
// These mean that the issuer's keys could not be read, which is no fault of the token's.
const ISSUER_FAULTS = ['ERR_JOSE_GENERIC', 'ERR_JWKS_TIMEOUT', 'ERR_JWKS_INVALID'];

export function tokenVerifier(options: JwtOptions): TokenVerifier {
  checkKeys('"jwt"', options, ['jwksUrl', 'issuer', 'audience', 'tenantClaim', 'roleClaim', 'users']);
  const known = options.users === true ? ALL_ROLES : ROLES;
  const { jwksUrl, issuer, audience, tenantClaim = 'tenant', roleClaim = 'role' } = options;
  // Without both, a token that the issuer made for any other service would be accepted here.
  if (!issuer || !audience) throw misconfigured('JWT sign-in', 'it needs a JWKS URL, an issuer and an audience.');
  const url = URL.canParse(jwksUrl) ? new URL(jwksUrl) : undefined;
  if (!url || !(url.protocol === 'https:' || (url.protocol === 'http:' && isLoopback(url.hostname))))
    throw misconfigured('JWT sign-in', 'the JWKS URL must start with https://, or with http:// on loopback.');
  const keys = createRemoteJWKSet(url, { [customFetch]: proxiedFetch });
  const rules = { issuer, audience, requiredClaims: ['exp', 'sub'], clockTolerance: CLOCK_SKEW_SECONDS };

  return async (token) => {
    const { payload } = await jwtVerify(token, keys, rules).catch(refuse);
    const tenant = claimAt(payload, tenantClaim);
    const roles = [claimAt(payload, roleClaim)].flat();
    const role = known.findLast((each) => roles.includes(each));
    if (typeof tenant !== 'string' || typeof payload.sub !== 'string')
      throw new PerdureError('unauthorized', `The token needs text in its "sub" and "${tenantClaim}" claims.`);
    if (!role)
      throw new PerdureError(
        'forbidden',
        `The token's "${roleClaim}" claim holds none of ${known.join(', ')}.${roles.includes('user') ? ' This server has not turned on the role user for JWTs.' : ''}`,
      );
    return { tenant, role, name: payload.sub, expiresAt: ((payload.exp ?? 0) + CLOCK_SKEW_SECONDS) * 1000 };
  };
}

function refuse(error: unknown): never {
  if (error instanceof errors.JOSEError && !ISSUER_FAULTS.includes(error.code))
    throw new PerdureError('unauthorized', `The token was refused: ${error.message}.`);
  const unreadable = new HttpError(503, 'store_unavailable', "The token issuer's keys could not be read. Try again.");
  throw Object.assign(unreadable, { cause: error });
}

/** A name is tried whole first, since namespaced claims are URLs and hold dots. */
function claimAt(payload: JWTPayload, path: string): unknown {
  return payload[path] ?? path.split('.').reduce<unknown>((at, name) => (isRecord(at) ? at[name] : undefined), payload);
}
