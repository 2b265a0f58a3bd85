import { expect, test } from 'vitest';
import { DENY_ALL, LABELS, networkProblem, podProblem } from '../../src/sandbox/kubernetes/isolation.js';
import { parseListing } from '../../src/sandbox/kubernetes/listing.js';
import { LIMITS } from './rig.js';

const listing = (...records: string[]) => parseListing(Buffer.from(`100\n${records.join('')}`, 'latin1'), LIMITS);
const file = (path: string, size = 1) => `81a4 ${size} 1 1 7|time.5|./${path}//\n`;

test("a Pod's list of files cannot name anything outside its folders", () => {
  expect(listing('41ed 0 1 1 6|time|./d//\n', file('d/a\nb')).paths.size).toBe(1);
  const link = 'a1ff 4 1 1 8||./door//\n/etc\n';
  for (const records of [
    [file('../a')],
    [file('..')],
    [file('/a')],
    [link, file('door/a')],
    [link, file('door')],
    ['x'],
  ])
    expect(() => listing(...records)).toThrow('malformed');
  expect(() => listing(file('huge', 2 ** 40))).toThrow('disk limit');
});

test('a Pod has no network only if both directions are denied and no policy that selects it allows any', () => {
  const allowing = (podSelector: object) => ({ metadata: { name: 'open' }, spec: { podSelector, egress: [{}] } });
  const others = {
    matchExpressions: [{ key: 'app.kubernetes.io/name', operator: 'NotIn', values: ['perdure-sandbox'] }],
  };
  const unlabelled = { matchExpressions: [{ key: 'team', operator: 'DoesNotExist' }] };
  expect(networkProblem(LABELS, [DENY_ALL, allowing(others), allowing({ matchLabels: { a: 'b' } })])).toBeUndefined();
  expect(networkProblem(LABELS, [DENY_ALL, allowing(unlabelled)])).toContain('"open"');
  expect(networkProblem({}, [DENY_ALL])).toContain('no NetworkPolicy');
  expect(networkProblem(LABELS, [{ spec: { podSelector: {}, policyTypes: ['Ingress'] } }])).toContain(
    'no NetworkPolicy',
  );
});

test('a Pod that reaches the node, holds a secret or has another runtime is refused', () => {
  const container = { name: 'c', securityContext: { allowPrivilegeEscalation: false, runAsNonRoot: true } };
  const spec = { automountServiceAccountToken: false, enableServiceLinks: false, containers: [container] };
  expect(podProblem({ spec }, undefined)).toBeUndefined();
  expect(podProblem({ spec }, 'gvisor')).toContain('runtime class');
  for (const change of [
    { hostPID: true },
    { containers: [container, container] },
    { volumes: [{ name: 'v', hostPath: { path: '/' } }] },
    { volumes: [{ name: 'v', projected: {} }] },
  ])
    expect(podProblem({ spec: { ...spec, ...change } }, undefined)).toBeDefined();
});
