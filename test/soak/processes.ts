// What Linux says of processes. One may end at any point while it is read.
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';

function read(pid: string | number, file: string) {
  try {
    return readFileSync(`/proc/${pid}/${file}`, 'utf8');
  } catch {
    return '';
  }
}

/** A number from the process's status, such as `Threads`, or `VmRSS` in kilobytes. */
export function statusOf(pid: number, field: string) {
  return Number(new RegExp(`^${field}:\\s+(\\d+)`, 'm').exec(read(pid, 'status'))?.[1] ?? 0);
}

/** The TCP connections that are open at both ends, one of which has one of `ports`. Named as a descriptor's link is. */
function connectionsOn(pid: number, ports: number[]) {
  const ESTABLISHED = '01';
  return read(pid, 'net/tcp')
    .split('\n')
    .flatMap((line) => {
      const [, local, remote, state, , , , , , inode] = line.trim().split(/\s+/);
      const portOf = (address: string) => Number.parseInt(address.split(':')[1], 16);
      const wanted = state === ESTABLISHED && [local, remote].some((address) => ports.includes(portOf(address)));
      return wanted ? [`socket:[${inode}]`] : [];
    });
}

/** Counts a process's descriptors. Live connections on `pooledPorts` are counted apart, since pools keep them at will. */
export function descriptorsOf(pid: number, pooledPorts: number[]) {
  const earlier = connectionsOn(pid, pooledPorts);
  const links = readdirSync(`/proc/${pid}/fd`).flatMap((fd) => {
    try {
      return [readlinkSync(`/proc/${pid}/fd/${fd}`)];
    } catch {
      return [];
    }
  });
  const live = new Set([...earlier, ...connectionsOn(pid, pooledPorts)]);
  const pooled = links.filter((link) => live.has(link)).length;
  return { descriptors: links.length - pooled, pooled };
}

/** Zombies included. */
export function descendantsOf(ancestor: number) {
  const all = readdirSync('/proc').map(Number).filter(Boolean);
  const parents = new Map(all.map((pid) => [pid, statusOf(pid, 'PPid')]));
  const below = (parent: number): number[] =>
    all.filter((pid) => parents.get(pid) === parent).flatMap((pid) => [pid, ...below(pid)]);
  return below(ancestor);
}

export function isAlive(pid: number) {
  return /^State:\s+[^Z]/m.test(read(pid, 'status'));
}
