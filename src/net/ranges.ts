import { BlockList, isIP } from 'node:net';

type Ranges = Record<string, readonly string[]>;

// From IANA's registries of special-purpose addresses. The first match gives the name.
const IPV4: Ranges = {
  unspecified: ['0.0.0.0/8'],
  loopback: ['127.0.0.0/8'],
  private: ['10.0.0.0/8', '172.16.0.0/12', '192.168.0.0/16'],
  shared: ['100.64.0.0/10'],
  'link-local': ['169.254.0.0/16'],
  documentation: ['192.0.2.0/24', '198.51.100.0/24', '203.0.113.0/24'],
  multicast: ['224.0.0.0/4'],
  // The last is Azure's host endpoint, which looks public but reaches the machine's own hypervisor.
  reserved: ['192.0.0.0/24', '192.88.99.0/24', '198.18.0.0/15', '240.0.0.0/4', '168.63.129.16/32'],
};
const IPV6: Ranges = {
  unspecified: ['::/128'],
  loopback: ['::1/128'],
  // Each of these wraps an IPv4 address, which may be any of the above.
  mapped: ['::/96', '::ffff:0:0/96', '64:ff9b::/96', '64:ff9b:1::/48', '2001::/32', '2002::/16'],
  private: ['fc00::/7', 'fec0::/10'],
  'link-local': ['fe80::/10'],
  documentation: ['2001:db8::/32', '3fff::/20'],
  multicast: ['ff00::/8'],
  // With the last three, all that lies outside global unicast, 2000::/3.
  reserved: ['2001::/23', '::/3', '4000::/2', '8000::/1'],
};

/** Tells whether an address lies in one of `ranges`, each an address or a CIDR block. Throws if one is neither. */
export function rangeTest(ranges: readonly string[]): (address: string) => boolean {
  // One list would match IPv4 addresses against IPv6 blocks, by way of their mapped form.
  const lists = { ipv4: new BlockList(), ipv6: new BlockList() };
  for (const range of ranges) {
    const [, base = '', bits] = /^([^/%]+)(?:\/(\d{1,3}))?$/.exec(range) ?? [];
    const family = familyOf(base);
    const longest = family === 'ipv4' ? 32 : 128;
    if (!family || Number(bits) > longest) throw new Error(`"${range}" is not an address or a block like 10.0.0.0/8`);
    lists[family].addSubnet(base, bits === undefined ? longest : Number(bits), family);
  }
  return (address) => {
    const family = familyOf(address);
    return family !== undefined && lists[family].check(address.replace(/%.*/, ''), family);
  };
}

const compile = (ranges: Ranges): { name: string; holds(address: string): boolean }[] =>
  Object.entries(ranges).map(([name, blocks]) => ({ name, holds: rangeTest(blocks) }));
const SPECIAL = [...compile(IPV4), ...compile(IPV6)];

/** The kind of special address that this is, such as `loopback`, or `undefined` for one on the public internet. */
export function specialRange(address: string): string | undefined {
  return familyOf(address) ? SPECIAL.find(({ holds }) => holds(address))?.name : 'malformed';
}

function familyOf(address: string): 'ipv4' | 'ipv6' | undefined {
  const version = isIP(address);
  return version === 0 ? undefined : `ipv${version === 4 ? 4 : 6}`;
}
