// package.json takes any version of an optional peer, so that an app's own copy never keeps Perdure from installing.
// What Perdure needs of that copy is checked here, when a feature first uses it.
import { PerdureError } from './errors.js';
import { installedVersion } from './package.js';

interface Peer {
  /** The oldest release that is known to work. */
  oldest: string;
  /** From this release on, it needs Node 22 without telling npm, and on Node 20 its import ends the process. */
  needsNode22?: string;
}

export const PEERS = {
  '@agentclientprotocol/sdk': { oldest: '2.12.1' },
  '@google/adk': { oldest: '2.0.0' },
  '@google/genai': { oldest: '2.32.0' },
  '@kubernetes/client-node': { oldest: '1.4.0', needsNode22: '2.0.0' },
  '@langchain/core': { oldest: '1.5.1' },
  '@langchain/langgraph': { oldest: '1.7.5' },
  '@langchain/langgraph-checkpoint': { oldest: '1.2.3' },
  '@openai/agents-core': { oldest: '0.14.3' },
  '@opentelemetry/exporter-trace-otlp-http': { oldest: '0.205.0' },
  '@opentelemetry/exporter-trace-otlp-proto': { oldest: '0.205.0' },
  '@opentelemetry/resources': { oldest: '2.0.0' },
  '@playwright/mcp': { oldest: '0.0.86' },
  '@slack/web-api': { oldest: '7.19.0' },
  'sqlite-vec': { oldest: '0.1.9' },
} satisfies Record<string, Peer>;

export type PeerName = keyof typeof PEERS;

const warned = new Set<string>();

/** Runs `load`, which imports the packages. If it cannot, the error says why, and what to install. */
export async function importOptional<Loaded>(
  subject: string,
  names: readonly PeerName[],
  load: () => Loaded | Promise<Loaded>,
): Promise<Loaded> {
  const install = (wanted: readonly PeerName[]): string => `Run: npm install ${wanted.map(specOf).join(' ')}`;
  for (const name of names) {
    const version = installedVersion(name);
    const { oldest, needsNode22 }: Peer = PEERS[name];
    if (version === undefined) continue;
    if (needsNode22 && isNode20() && !isBefore(version, needsNode22))
      throw new PerdureError(
        'missing_package',
        `${subject} cannot use ${name} ${version} on Node 20. Use Node 22, or an older release. ${install([name])}`,
      );
    // Only a warning, since a package manager that ignores peers' ranges may have installed one that works.
    if (isBefore(version, oldest) && !warned.has(name))
      process.emitWarning(
        `${subject} needs ${name} ${oldest} or later, and ${version} is installed. Run: npm install ${name}@^${oldest}`,
      );
    warned.add(name);
  }
  try {
    return await load();
  } catch (cause) {
    const missing = names.filter((name) => installedVersion(name) === undefined);
    if (missing.length === 0) throw cause;
    const message = `${subject} needs ${missing.join(' and ')}, which ${missing.length > 1 ? 'are' : 'is'} not installed.`;
    throw new PerdureError('missing_package', `${message} ${install(missing)}`, { cause });
  }
}

/** For a subpath that imports a framework. Its failure keeps the code that Node gives, which programs test for. */
export function importAdapter<Loaded>(
  subpath: string,
  names: readonly PeerName[],
  load: () => Promise<Loaded>,
): Promise<Loaded> {
  return importOptional(subpath, names, load).catch((error: unknown) => {
    if (!(error instanceof PerdureError)) throw error;
    throw Object.assign(new Error(error.message, { cause: error.cause }), { code: 'ERR_MODULE_NOT_FOUND' });
  });
}

function specOf(name: PeerName): string {
  const { oldest, needsNode22 }: Peer = PEERS[name];
  return needsNode22 && isNode20() ? `${name}@^${oldest}` : name;
}

function isNode20(): boolean {
  return isBefore(process.versions.node, '22');
}

function isBefore(version: string, other: string): boolean {
  return version.localeCompare(other, 'en', { numeric: true }) < 0;
}
