import { Client, Connection, type ConnectionOptions } from '@temporalio/client';
import { loadClientConnectConfig } from '@temporalio/envconfig';
import { Problem } from '../../kube/problem.ts';

export const DEFAULT_TEMPORAL_ADDRESS = '127.0.0.1:7233';
export const GRPC = { invalidArgument: 3, deadlineExceeded: 4, notFound: 5, alreadyExists: 6, permissionDenied: 7 };

export interface TemporalTarget {
  namespace: string;
  connectionOptions: Pick<ConnectionOptions, 'address' | 'tls'> & {
    apiKey?: string;
    metadata?: Record<string, string>;
  };
}

/** Reads TEMPORAL_* variables and the TOML profile, as Temporal's own tools do. The address is unset if they name none. */
export function temporalFromEnvironment(): TemporalTarget {
  try {
    const { connectionOptions, namespace = 'default' } = loadClientConnectConfig();
    return { namespace, connectionOptions: connectionOptions as TemporalTarget['connectionOptions'] };
  } catch (error) {
    // The first line only: the rest quotes the file, which may hold an API key.
    const said =
      error instanceof TypeError ? 'its config file has no [profile] table' : (error as Error).message.split('\n')[0];
    throw new Problem('Invalid Temporal settings', said ?? '', {
      nextAction: 'Check temporal.toml and the TEMPORAL_* variables.',
    });
  }
}

export async function connectTemporal({
  namespace,
  connectionOptions,
}: TemporalTarget): Promise<Client & { connection: Connection }> {
  const address = connectionOptions.address ?? DEFAULT_TEMPORAL_ADDRESS;
  try {
    const connection = await Connection.connect({
      ...connectionOptions,
      address,
      connectTimeout: '5s',
      channelArgs: { 'grpc.max_reconnect_backoff_ms': 3000 },
    });
    return new Client({ connection, namespace }) as Client & { connection: Connection };
  } catch {
    throw new Problem('Temporal unreachable', `cannot connect to Temporal at ${address}`, {
      nextAction:
        'Start `fleetwright run`, or set TEMPORAL_ADDRESS and the TLS or API key variables that the server needs.',
    });
  }
}

/** The gRPC error behind one of the client's errors, if there is one. */
export function grpcErrorOf(error: unknown): { code: number; details: string } | undefined {
  if (!(error instanceof Error)) return undefined;
  const { code, details } = error as { code?: unknown; details?: unknown };
  return typeof code === 'number' && typeof details === 'string' ? { code, details } : grpcErrorOf(error.cause);
}

/** Temporal's messages hold no secret of ours, so unlike other libraries' they can be shown. */
export function explainTemporal(error: unknown): unknown {
  const grpc = grpcErrorOf(error);
  if (grpc) return new Problem('Temporal request failed', grpc.details);
  const isSdkError = error instanceof Error && /^(Namespace|Workflow)NotFoundError$/.test(error.name);
  return isSdkError ? new Problem('Temporal request failed', error.message) : error;
}
