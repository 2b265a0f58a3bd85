import { constants } from 'node:os';
import { misconfigured } from '../../kernel/options.js';

type Numbers = readonly [x64: number, arm64: number];
type Instruction = readonly [code: number, ifTrue: number, ifFalse: number, operand: number];

const { EPERM, ENOSYS, ENOTSUP, EAFNOSUPPORT } = constants.errno;

/** Ways into other processes, new namespaces, or parts of the kernel with a record of exploits. */
const FORBIDDEN: Record<string, Numbers> = {
  ptrace: [101, 117],
  process_vm_readv: [310, 270],
  process_vm_writev: [311, 271],
  pidfd_getfd: [438, 438],
  unshare: [272, 97],
  setns: [308, 268],
  mount: [165, 40],
  umount2: [166, 39],
  pivot_root: [155, 41],
  chroot: [161, 51],
  open_tree: [428, 428],
  move_mount: [429, 429],
  fsopen: [430, 430],
  fspick: [433, 433],
  mount_setattr: [442, 442],
  open_by_handle_at: [304, 265],
  add_key: [248, 217],
  request_key: [249, 218],
  keyctl: [250, 219],
  bpf: [321, 280],
  perf_event_open: [298, 241],
  userfaultfd: [323, 282],
  syslog: [103, 116],
  quotactl: [179, 60],
  kexec_load: [246, 104],
  init_module: [175, 105],
  finit_module: [313, 273],
  delete_module: [176, 106],
};
/** Said to be absent, so that libraries fall back. The flags of `clone3` cannot be seen; System V memory has no owner to count. */
const ABSENT: Record<string, Numbers> = {
  clone3: [435, 435],
  io_uring_setup: [425, 425],
  shmget: [29, 194],
  msgget: [68, 186],
  semget: [64, 190],
};
/** It could claim a whole disk between two looks at the workspace. */
const FALLOCATE: Numbers = [285, 47];
const CLONE: Numbers = [56, 220];
const SOCKET: Numbers = [41, 198];
const NEW_NAMESPACE_FLAGS = 0x7e020000;
/** Unix, IPv4, IPv6 and netlink. Some others, such as vsock, pass through network namespaces. */
const SOCKET_FAMILIES = [1, 2, 10, 16];

const ARCHITECTURES: Record<string, { column: 0 | 1; audit: number }> = {
  x64: { column: 0, audit: 0xc000003e },
  arm64: { column: 1, audit: 0xc00000b7 },
};
/** Offsets in the kernel's `struct seccomp_data`. */
const FIELD = { call: 0, architecture: 4, firstArgument: 16 };
const X32_CALLS = 0x40000000;

const load = (offset: number): Instruction => [0x20, 0, 0, offset];
const ifEqual = (value: number, then: Instruction[]): Instruction[] => [[0x15, 0, then.length, value], ...then];
const unlessEqual = (value: number, then: Instruction): Instruction[] => [[0x15, 1, 0, value], then];
const ifAnyBit = (bits: number, then: Instruction): Instruction[] => [[0x45, 0, 1, bits], then];
const fail = (errno: number): Instruction => [0x06, 0, 0, 0x00050000 + errno];
const ALLOW: Instruction = [0x06, 0, 0, 0x7fff0000];

/** A classic BPF program, as `bwrap --seccomp` reads it. */
export function seccompFilter(): Buffer {
  const architecture = ARCHITECTURES[process.arch];
  if (!architecture) throw misconfigured('Sandbox', `there is no seccomp filter for ${process.arch}. Use quickjs.`);
  const on = (call: Numbers, ...then: Instruction[]): Instruction[] => ifEqual(call[architecture.column], then);
  const program = [
    // Calls of another architecture have other numbers, and would pass every test below.
    load(FIELD.architecture),
    ...unlessEqual(architecture.audit, fail(ENOSYS)),
    load(FIELD.call),
    ...ifAnyBit(X32_CALLS, fail(ENOSYS)),
    ...Object.values(FORBIDDEN).flatMap((call) => on(call, fail(EPERM))),
    ...Object.values(ABSENT).flatMap((call) => on(call, fail(ENOSYS))),
    ...on(FALLOCATE, fail(ENOTSUP)),
    ...on(CLONE, load(FIELD.firstArgument), ...ifAnyBit(NEW_NAMESPACE_FLAGS, fail(EPERM)), ALLOW),
    ...on(
      SOCKET,
      load(FIELD.firstArgument),
      ...SOCKET_FAMILIES.flatMap((family) => ifEqual(family, [ALLOW])),
      fail(EAFNOSUPPORT),
    ),
    ALLOW,
  ];
  const bytes = Buffer.alloc(program.length * 8);
  for (const [index, [code, ifTrue, ifFalse, operand]] of program.entries()) {
    bytes.writeUInt16LE(code, index * 8);
    bytes.set([ifTrue, ifFalse], index * 8 + 2);
    bytes.writeUInt32LE(operand, index * 8 + 4);
  }
  return bytes;
}
