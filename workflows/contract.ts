/** What workflows and their callers agree on. Runs outlive releases, so these names and shapes only ever grow. */

export const WAKE_SIGNAL = 'wake';
export const REQUEST_SIGNALS = ['pause', 'resume', 'detach', 'approve'] as const;
export const STATUS_QUERY = 'status';

/** Users name a workflow by its id, or all of a cluster's workflows by the cluster's name. */
export const isWorkflowId = (target: string): boolean => target.includes(':');

export type RequestName = (typeof REQUEST_SIGNALS)[number];

/** A request as it arrived. The payload is checked when it is stored. */
export interface SignalledRequest {
  name: RequestName;
  payload?: unknown;
}

/** The activities that every workflow's inbox calls. */
export interface RequestActivities {
  /** A malformed request changes nothing, and comes back as a rejection. */
  storeSignal: (family: string, key: string, request: SignalledRequest) => Promise<{ rejection?: string }>;
  /** The requests that a closed run received, or inherited, but never stored. */
  unstoredRequests: (workflowId: string, runId: string) => Promise<SignalledRequest[]>;
}

/** The same five words for every family, whatever its phases are called. */
export const HEALTHS = ['Progressing', 'Ready', 'Stuck', 'Paused', 'Finished'] as const;
export type Health = (typeof HEALTHS)[number];

export interface Report {
  health: Health;
  phase: string;
  /** What is being done or awaited. */
  step: string;
  /** A few words that are the same for every workflow with this problem. */
  cause?: string;
  message?: string;
  blockedBy?: string;
  nextAction?: string;
  /** When the first token or certificate that this workflow looks after expires. */
  expiresAt?: string;
  facts?: Record<string, string | string[] | undefined>;
}

export interface Status extends Report {
  id: string;
  family: string;
  cluster?: string;
  /** When the phase or step last changed. */
  since: string;
  /** What is running at this moment, if anything. */
  running?: string;
  retryAt?: string;
  /** Why the latest malformed signal was ignored. */
  rejectedSignal?: string;
}

export interface WorkflowInput<Memory = unknown> {
  family: string;
  key: string;
  cluster?: string;
  /** The run of another build that this one replaced. It may hold signals that it never acted on. */
  replacesRun?: string;
  /** Set only by continue-as-new, so always by the same build. */
  carried?: { status: Status; failures: number; memory: Memory };
}

/** The memo field in which a run notes how many of its requests it has stored. */
export const STORED_REQUESTS_MEMO = 'storedRequests';

export interface StoredRequests {
  /** Continue-as-new copies the memo, so the count names the run that it is about. */
  runId: string;
  count: number;
}

/** Keyword search attributes, by the status field that each mirrors. */
export const KEYWORD_ATTRIBUTES = {
  family: 'FleetFamily',
  cluster: 'FleetCluster',
  health: 'FleetHealth',
  phase: 'FleetPhase',
  step: 'FleetStep',
  cause: 'FleetCause',
} as const;

export const SINCE_ATTRIBUTE = 'FleetSince';
export const EXPIRES_ATTRIBUTE = 'FleetExpires';

export const LEADER_WORKFLOW_ID = 'fleetwright:leader';
/** The same for every build, so that old and new watchers compete for one seat. */
export const LEADER_TASK_QUEUE = 'fleetwright-watchers';
export const LEADER_TIMEOUT_MS = 10_000;
