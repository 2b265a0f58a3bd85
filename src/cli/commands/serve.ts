import { Option } from 'commander';
import type { ServeOptions } from '../../server/serve.js';
import { type AddCommand, repeated, wholeNumber } from '../flags.js';
import { portNumber, runService, type ServiceFlags, serviceCommand } from '../service.js';

interface Flags extends ServiceFlags {
  basePath?: string;
  cors?: string[];
  rate?: number;
  maxStreams?: number;
  userRate?: number;
  mcpAnswers?: boolean;
  jwksUrl?: string;
  jwtIssuer?: string;
  jwtAudience?: string;
  jwtTenantClaim?: string;
  jwtRoleClaim?: string;
  jwtUsers?: boolean;
}

export const serve: AddCommand = (program, globals) => {
  serviceCommand(program, 'serve')
    .description('Serve the HTTP API and the console, with a worker')
    .option('--port <n>', 'the port; 0 takes a free one (default: 7700)', portNumber)
    .option('--no-worker', 'leave the running of sessions to other processes')
    .option('--watch', 'reload when the agent file, or a file that it uses, changes')
    .option('--base-path <path>', 'serve under a path, such as /agents')
    .option('--cors <origin>', 'let pages from this origin call the API; may be repeated', repeated)
    .option('--rate <n>', 'requests a second, for each tenant with no limit of its own', wholeNumber)
    .option('--max-streams <n>', 'open streams, likewise (default: 10000)', wholeNumber)
    .option('--user-rate <n>', 'requests a minute, for each caller with the role user', wholeNumber)
    .option('--mcp-answers', 'let MCP clients answer requests, approvals included')
    .addOption(new Option('--jwks-url <url>', 'accept JWTs signed by these keys').env('PERDURE_JWKS_URL'))
    .addOption(new Option('--jwt-issuer <iss>', 'the issuer that a JWT must have').env('PERDURE_JWT_ISSUER'))
    .addOption(new Option('--jwt-audience <aud>', 'the audience that it must have').env('PERDURE_JWT_AUDIENCE'))
    .addOption(
      new Option('--jwt-tenant-claim <name>', 'the claim that names the tenant (default: tenant)').env(
        'PERDURE_JWT_TENANT_CLAIM',
      ),
    )
    .addOption(
      new Option('--jwt-role-claim <name>', 'the claim that names the role (default: role)').env(
        'PERDURE_JWT_ROLE_CLAIM',
      ),
    )
    .option('--jwt-users', 'accept the role user in a JWT')
    .action((file: string, flags: Flags) =>
      runService(globals, file, flags, (http, runtime) =>
        http.serve(runtime, { ...optionsOf(flags), tenant: globals.tenant }),
      ),
    );
};

function optionsOf(flags: Flags): ServeOptions {
  const { port, host, basePath, cors, maxStreams, rate: requestsPerSecond, logLevel: level } = flags;
  const { jwksUrl = '', jwtIssuer: issuer = '', jwtAudience: audience = '' } = flags;
  const claims = { tenantClaim: flags.jwtTenantClaim, roleClaim: flags.jwtRoleClaim, users: flags.jwtUsers };
  // Half of the settings is an error, not a server without sign-in.
  const jwt = jwksUrl || issuer || audience ? { jwksUrl, issuer, audience, ...claims } : undefined;
  return {
    port,
    host,
    basePath,
    cors,
    maxStreams,
    requestsPerSecond,
    users: { requestsPerMinute: flags.userRate },
    jwt,
    mcpAnswers: flags.mcpAnswers,
    log: { level },
  };
}
