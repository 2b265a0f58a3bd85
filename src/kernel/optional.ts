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

export const LANGGRAPH: readonly PeerName[] = [
  '@langchain/langgraph',
  '@langchain/langgraph-checkpoint',
  '@langchain/core',
];

const checked = new Set<string>();

/** Runs `load`, which imports the packages. If it cannot, the error says why, and what to install. */
export async function importOptional<Loaded>(
  subject: string,
  names: readonly PeerName[],
  load: () => Loaded | Promise<Loaded>,
): Promise<Loaded> {
  const install = (wanted: readonly PeerName[]): string => `Run: npm install ${wanted.map(specOf).join(' ')}`;
  for (const name of names) {
    const { needsNode22 }: Peer = PEERS[name];
    if (!needsNode22 || !isNode20()) continue;
    const version = installedVersion(name);
    if (version !== undefined && !isBefore(version, needsNode22))
      throw new PerdureError(
        'missing_package',
        `${subject} cannot use ${name} ${version} on Node 20. Use Node 22, or an older release. ${install([name])}`,
      );
  }
  warnIfOld(subject, names);
  try {
    return await load();
  } catch (cause) {
    const missing = names.filter((name) => installedVersion(name) === undefined);
    if (missing.length === 0) throw cause;
    const message = `${subject} needs ${missing.join(' and ')}, which ${missing.length > 1 ? 'are' : 'is'} not installed.`;
    throw new PerdureError('missing_package', `${message} ${install(missing)}`, { cause });
  }
}

/** Only a warning, since a package manager that ignores peers' ranges may have installed one that works. */
export function warnIfOld(subject: string, names: readonly PeerName[]): void {
  for (const name of names.filter((each) => !checked.has(each))) {
    const [version, { oldest }] = [installedVersion(name), PEERS[name]];
    if (version === undefined) continue;
    checked.add(name);
    if (!isBefore(version, oldest)) continue;
    const remedy = `Run: npm install ${name}@^${oldest}`;
    process.emitWarning(`${subject} needs ${name} ${oldest} or later, and ${version} is installed. ${remedy}`);
  }
}

/** What to install, if one of an adapter's packages is missing. The others may be missing too. */
export function installCommand(missing: string): string {
  const group = LANGGRAPH.find((name) => name === missing) ? LANGGRAPH : [];
  const others = group.filter((name) => name !== missing && installedVersion(name) === undefined);
  return ['npm install', missing, ...others].join(' ');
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
