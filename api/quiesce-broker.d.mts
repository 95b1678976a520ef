// Declarations for quiesce-broker.mjs. Get a copy with `quiesce serve --node-types > quiesce-broker.d.mts`.

export interface BrokerOptions {
  /** A shipped contract or a TOML file. Default: `landed`. */
  contract?: string;
  /** Rules to change, as with `--set`. */
  set?: Record<string, string | boolean | number>;
  /** A tool runs until `finishTool`. */
  manual?: boolean;
  /** Start from a failure that `quiesce check` lists with the same `scopes`, `faults` and `properties`. */
  failure?: string;
  scopes?: string[];
  faults?: string[];
  properties?: string[];
  /** The folder of an extension. */
  model?: string;
  /** A file for `quiesce conform`. */
  trace?: string;
  token?: string;
  /** These two are in each reply's `scope`, which upstream's client compares with its Session's. */
  tenantId?: string;
  workspaceId?: string;
  /** Default: `$QUIESCE`, or `quiesce` on the PATH. */
  command?: string | string[];
}

/** An extension's routes have names too. */
export type Route =
  | 'warm'
  | 'acquire'
  | 'control'
  | 'prepare'
  | 'start'
  | 'status'
  | 'cancel'
  | 'acknowledge'
  | 'release'
  | 'release-mount'
  | (string & {});

/** Which calls of a route a fault hits. Default: the next one. */
export interface When {
  after?: number;
  times?: number;
  broker?: string;
  session?: string;
}

/** Each key replaces that of the usual result. */
export interface ToolResult {
  executionStatus?: 'success' | 'error' | 'cancelled' | 'not_started';
  responseParts?: unknown[];
  error?: { message: string; type?: string };
  [key: string]: unknown;
}

export interface BrokerEvent {
  event: string;
  broker?: string;
  /** A harnessSessionId. */
  session?: string;
  runtimeSession?: string;
  /** An executionCallId. */
  execution?: string;
  [key: string]: unknown;
}

export interface TurnIds {
  harnessSessionId: string;
  runtimeSessionId: string;
}

export interface State {
  format: 1;
  manual: boolean;
  /** Its holders. Empty when it is free. */
  lease: (TurnIds & { workspaceId: string })[];
  bindings: { bindingId: string; generation: string; harnessSessionId: string; state: string; workerAlive: boolean }[];
  runtimeSessions: (TurnIds & { state: string; bindingId: string | null; adoptedBy: string[] })[];
  executions: (TurnIds & {
    executionCallId: string;
    idempotencyKey: string;
    state: string;
    tool: 'file' | 'shell' | 'background';
    cancelRequested: boolean;
    ran: boolean;
  })[];
  /** Earlier Runtime Sessions that are over. `state` lists one if it is named. */
  unlisted: number;
  /** What has reached a worker. */
  worker: { executes: number; cancels: number };
  /** The faults that no call has met yet. */
  scripted: BrokerEvent[];
  /** Each safety property that has been broken, with the request or event that first did it. */
  broken: { property: string; meaning: string; by: string; times: number }[];
  /** What must yet come about. */
  unmet: string[];
  /** The first few requests that the model had no answer to. */
  unanswered: { by: string; error: string }[];
}

export interface FailureStep {
  call?: string;
  event?: string;
  session?: string;
  runtimeSession?: string;
  execution?: string;
  broker?: string;
  tool?: string;
  fault?: string;
  expect?: { status: number; code?: string; state?: string };
  /** It is part of the loop. */
  repeats?: true;
  [field: string]: unknown;
}

export interface FakeBroker {
  /** That of Broker A. */
  url: string;
  token: string;
  control: string;
  /** With the option `failure`: what the model's Harness did from here. */
  failure?: { id: string; summary: string; steps: FailureStep[] };

  /** Any event. Rejects with a ControlError if it is malformed, or cannot happen. */
  event(event: BrokerEvent): Promise<Record<string, unknown>>;
  state(rows?: { session?: string; runtimeSession?: string; execution?: string }): Promise<State>;
  /** Back to the start, which is the failure's state if there is one. */
  reset(options?: { manual?: boolean; tenantId?: string; workspaceId?: string }): Promise<void>;
  /** Only needed for a Session on another Workspace. */
  openSession(session: string, where?: { workspaceId?: string; tenantId?: string }): Promise<void>;
  /** Another Broker on the same store. Gives its URL. */
  addBroker(name: string): Promise<string>;
  /** It forgets all that it had adopted. Its URL then leads to a new process. */
  killBroker(name?: string): Promise<void>;
  /** The same, but a trace says that the Harness died too. */
  killOwner(name?: string): Promise<void>;
  killWorker(session?: string): Promise<void>;
  /** Needs `manual`. With `reply: 'held'`, the Broker does not hear of it yet. */
  finishTool(execution?: string, how?: { result?: ToolResult; reply?: 'held'; capture?: 'partial' }): Promise<void>;
  nextToolResult(result: ToolResult): Promise<void>;
  nextControlResult(result: unknown): Promise<void>;
  /** The connection is cut, and the request has no effect. */
  loseRequest(route: Route, when?: When): Promise<void>;
  /** The request has its effect, and the connection is cut. */
  loseReply(route: Route, when?: When): Promise<void>;
  /** The Broker's own call to the worker goes wrong. */
  failWorkerCall(route: Route, when?: When & { worker?: 'fails' | 'declines' | 'reply-lost' | 'request-held' }): Promise<void>;
  /** The Broker's scans, sweeps and drains run until they rest. */
  letTimePass(): Promise<void>;
  /** Rejects if a property was broken, a lease is still owed, or the model could not answer a request. */
  assertQuiescent(): Promise<void>;
  stop(): Promise<void>;
}

export class ControlError extends Error {
  /** 400 for a malformed event, 409 for one that cannot happen. */
  status: number;
  code: string;
}

export function startBroker(options?: BrokerOptions): Promise<FakeBroker>;
