import { join } from 'node:path';
import { KubeClient } from '../kube/client.ts';
import { installCrd } from '../kube/crd.ts';
import { KubeError } from '../kube/errors.ts';
import { renderKubeconfig } from '../kube/kubeconfig.ts';
import type { KubeObject } from '../kube/objects.ts';
import type { Endpoint } from '../kube/transport.ts';
import type { Etcd } from './etcd.ts';
import { newAuthority, newPrivateKey, type Authority } from './pki.ts';
import { secretFiles } from './secret-files.ts';
import { freePort, LOOPBACK, retryingPortClashes, startServer, type ServerProcess } from './server-process.ts';

const CONTROLLERS = [
  'garbagecollector',
  'namespace',
  'csrsigning',
  'clusterrole-aggregation',
  'root-ca-cert-publisher',
  'pvc-protection',
];

export interface ClusterOptions {
  crds?: KubeObject[];
  /** False leaves out kube-controller-manager, and with it garbage collection, namespace deletion and CSR signing. */
  controllers?: boolean;
  /** Requests by these users are logged to `auditFile`. */
  auditedUsers?: string[];
}

export interface SandboxCluster {
  name: string;
  /** With an administrator's certificate, as are `client` and `kubeconfigFile`. */
  endpoint: Endpoint;
  client: KubeClient;
  kubeconfigFile: string;
  authority: Authority;
  auditFile: string;
  /** Credentials for a user in the given groups. */
  endpointFor: (user: string, groups?: string[]) => Promise<Endpoint>;
  /** Stops the API server, and returns what starts it again on the same address and data. */
  halt: () => Promise<() => Promise<void>>;
}

export interface ClusterHost {
  binaries: Record<'kube-apiserver' | 'kube-controller-manager', string>;
  etcd: Etcd;
  directory: string;
  /** Takes charge of stopping something. */
  own: (stop: () => Promise<void>) => void;
}

async function isReady(client: KubeClient): Promise<boolean> {
  try {
    await client.request({ method: 'GET', path: '/readyz', action: 'check readiness' });
    return true;
  } catch (error) {
    return error instanceof KubeError && error.reason === 'Not a Kubernetes API'; // The answer is a plain "ok".
  }
}

/** A real kube-apiserver on loopback with credentials of its own. It has no nodes, so no pod runs. */
export async function startCluster(host: ClusterHost, name: string, options: ClusterOptions): Promise<SandboxCluster> {
  const { crds = [], controllers = true, auditedUsers } = options;
  const directory = join(host.directory, name);
  const authority = await newAuthority(`${name}-ca`);
  const policy = {
    apiVersion: 'audit.k8s.io/v1',
    kind: 'Policy',
    omitStages: ['RequestReceived'],
    rules: [{ level: 'Metadata', users: auditedUsers }],
  };
  const files = await secretFiles(directory, {
    ...(await authority.issue({ commonName: name })),
    ca: authority.cert,
    caKey: authority.key,
    tokenKey: await newPrivateKey(),
    auditPolicy: JSON.stringify(policy),
  });
  const auditFile = join(directory, 'audit.log');
  const admin = await authority.issue({ commonName: 'admin', organisations: ['system:masters'] });

  const serve = async (port: number, client: KubeClient): Promise<ServerProcess> => {
    const server = await startServer({
      binary: host.binaries['kube-apiserver'],
      args: [
        ...host.etcd.apiServerFlags,
        ...[
          `--etcd-prefix=/${name}`,
          `--bind-address=${LOOPBACK}`,
          `--advertise-address=${LOOPBACK}`,
          `--secure-port=${port}`,
        ],
        ...[`--tls-cert-file=${files.cert}`, `--tls-private-key-file=${files.key}`, `--client-ca-file=${files.ca}`],
        ...[`--service-account-key-file=${files.tokenKey}`, `--service-account-signing-key-file=${files.tokenKey}`],
        ...['--service-account-issuer=https://kubernetes.default.svc', '--service-cluster-ip-range=10.96.0.0/16'],
        ...[
          '--authorization-mode=RBAC',
          '--endpoint-reconciler-type=none',
          '--disable-admission-plugins=ServiceAccount',
        ],
        ...(auditedUsers
          ? [`--audit-policy-file=${files.auditPolicy}`, `--audit-log-path=${auditFile}`, '--audit-log-maxsize=10000']
          : []),
      ],
      env: { GOGC: '300' }, // Spends memory to save CPU, which is what a laptop running several of these lacks.
      logFile: join(directory, 'kube-apiserver.log'),
      isReady: () => isReady(client),
    });
    host.own(server.stop);
    return server;
  };
  const first = await retryingPortClashes(async () => {
    const port = await freePort();
    const endpoint = { server: `https://${LOOPBACK}:${port}`, ca: authority.cert, ...admin };
    const client = KubeClient.connect(endpoint);
    host.own(() => client.close());
    return { port, endpoint, client, server: await serve(port, client) };
  });
  const { port, endpoint, client } = first;
  let { server } = first;

  const { kubeconfig: kubeconfigFile } = await secretFiles(directory, { kubeconfig: renderKubeconfig(endpoint, name) });
  // Before the controller manager, whose garbage collector is slow to notice later ones.
  await Promise.all(crds.map((crd) => installCrd(client, crd)));
  if (controllers) {
    const manager = await startServer({
      binary: host.binaries['kube-controller-manager'],
      args: [
        ...[
          `--kubeconfig=${kubeconfigFile}`,
          '--secure-port=0',
          '--leader-elect=false',
          `--controllers=${CONTROLLERS.join(',')}`,
        ],
        ...[
          `--root-ca-file=${files.ca}`,
          `--cluster-signing-cert-file=${files.ca}`,
          `--cluster-signing-key-file=${files.caKey}`,
        ],
        ...['--kube-api-qps=500', '--kube-api-burst=1000'],
      ],
      logFile: join(directory, 'kube-controller-manager.log'),
    });
    host.own(manager.stop);
  }

  return {
    ...{ name, endpoint, client, kubeconfigFile, authority, auditFile },
    endpointFor: async (commonName, organisations) => ({
      ...endpoint,
      ...(await authority.issue({ commonName, organisations })),
    }),
    async halt() {
      await server.stop();
      return async () => {
        server = await serve(port, client);
      };
    },
  };
}
