// What each part of a one-node cluster is told. Every address here exists only in the cluster's own network namespace.
import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { debian } from './cluster-tools.js';

/** The node's address. Pods reach a server of the test process here. */
export const NODE_IP = '10.88.0.1';
export const PAUSE_IMAGE = 'localhost/pause:test';
const POD_RANGE = '10.88.0.0/24';
const SOCKET = '/run/containerd/containerd.sock';

export const PREPARE = `
  for folder in /run /var/lib /var/log; do mount -t tmpfs -o mode=755 tmpfs $folder; done
  for cgroup in $(findmnt -rn -t cgroup,cgroup2 -o TARGET); do mount -o remount,bind,ro $cgroup; done
  mount --make-rshared /
  hostname node
  ip link set lo up
  ip link add cni0 address 02:00:00:00:00:01 type bridge
  ip address add ${NODE_IP}/24 dev cni0
  ip link set cni0 up
  ip route add 10.96.0.0/16 dev cni0
`;

const containerd = (folder: string) => `
version = 2
[plugins."io.containerd.internal.v1.opt"]
  path = "/run/containerd/opt"
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${PAUSE_IMAGE}"
  disable_cgroup = true
  disable_apparmor = true
  disable_hugetlb_controller = true
  restrict_oom_score_adj = true
  [plugins."io.containerd.grpc.v1.cri".cni]
    bin_dir = "${debian}/usr/lib/cni"
    conf_dir = "${folder}"
`;

const bridge = {
  cniVersion: '0.4.0',
  name: 'pods',
  plugins: [
    {
      type: 'bridge',
      bridge: 'cni0',
      isGateway: true,
      hairpinMode: true,
      ipam: { type: 'host-local', subnet: POD_RANGE, routes: [{ dst: '0.0.0.0/0' }] },
    },
  ],
};

const kubelet = {
  apiVersion: 'kubelet.config.k8s.io/v1beta1',
  kind: 'KubeletConfiguration',
  featureGates: { KubeletInUserNamespace: true },
  containerRuntimeEndpoint: `unix://${SOCKET}`,
  authentication: { anonymous: { enabled: true }, webhook: { enabled: false } },
  authorization: { mode: 'AlwaysAllow' },
  cgroupsPerQOS: false,
  enforceNodeAllocatable: [],
  failSwapOn: false,
  localStorageCapacityIsolation: false,
  makeIPTablesUtilChains: false,
  evictionHard: { 'memory.available': '0%' },
  imageGCHighThresholdPercent: 100,
  clusterDNS: [NODE_IP],
  clusterDomain: 'cluster.local',
  resolvConf: '',
};

const kubeconfig = (folder: string, token: string) => ({
  apiVersion: 'v1',
  kind: 'Config',
  clusters: [
    {
      name: 'test',
      cluster: { server: `https://${NODE_IP}:6443`, 'certificate-authority': `${folder}/certs/apiserver.crt` },
    },
  ],
  users: [{ name: 'admin', user: { token } }],
  contexts: [{ name: 'test', context: { cluster: 'test', user: 'admin' } }],
  'current-context': 'test',
});

/** File names and contents. */
export function configFiles(folder: string) {
  const token = randomUUID();
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  return {
    'accounts.key': privateKey.export({ type: 'sec1', format: 'pem' }),
    'tokens.csv': `${token},admin,admin,system:masters\n`,
    kubeconfig: JSON.stringify(kubeconfig(folder, token)),
    'kubelet.config': JSON.stringify(kubelet),
    'pods.conflist': JSON.stringify(bridge),
    'containerd.toml': containerd(folder),
    Corefile: `cluster.local {\n kubernetes cluster.local {\n kubeconfig ${folder}/kubeconfig test\n }\n}\n`,
  };
}

/** Command lines, run in the folder that holds the files above. Each stage needs the one before it. */
export const STAGES = {
  storage: ['etcd --data-dir=/var/lib/etcd', 'containerd --config=containerd.toml'],
  api: [
    `kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=certs --advertise-address=${NODE_IP}
      --token-auth-file=tokens.csv --authorization-mode=RBAC --service-cluster-ip-range=10.96.0.0/16
      --service-account-issuer=https://kubernetes.default.svc --service-account-key-file=accounts.key
      --service-account-signing-key-file=accounts.key --kubelet-preferred-address-types=InternalIP`,
  ],
  node: [
    `kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
      --service-account-private-key-file=accounts.key --root-ca-file=certs/apiserver.crt
      --flex-volume-plugin-dir=/var/lib/volume-plugins --horizontal-pod-autoscaler-sync-period=2s`,
    'kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0',
    `kubelet --kubeconfig=kubeconfig --config=kubelet.config --node-ip=${NODE_IP}
      --volume-plugin-dir=/var/lib/volume-plugins`,
    // The zeros keep it from tuning connection tracking, which belongs to the machine.
    `kube-proxy --kubeconfig=kubeconfig --proxy-mode=nftables --cluster-cidr=${POD_RANGE} --conntrack-max-per-core=0
      --conntrack-tcp-timeout-established=0 --conntrack-tcp-timeout-close-wait=0`,
    'coredns -conf Corefile',
  ],
};
