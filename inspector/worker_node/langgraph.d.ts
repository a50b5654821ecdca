// The parts of LangGraph.js that the worker uses. It has no dependency to take their types from.

export interface Graph {
  name?: string;
  nodes: Record<string, Node>;
  channels: Record<string, any>;
  streamChannelsAsIs: string | string[];
  builder?: any;
  checkpointer?: { serde: Serde } | boolean;
  store?: Store;
  stream(input: unknown, config: object): Promise<AsyncIterable<unknown>>;
  getState(
    config: object,
  ): Promise<{ values: any; tasks: { id: string; name: string; path: any[] }[] }>;
  updateState(config: object, values: unknown, asNode: string): Promise<unknown>;
  getSubgraphs(namespace?: string, recurse?: boolean): Iterable<[string, Graph]>;
  _validateInput(input: unknown): Promise<unknown>;
  _validateContext(context: unknown): Promise<unknown>;
}

export interface Node {
  bound?: any;
  channels: Record<string, string> | string[];
  triggers: string[];
  writers: any[];
  ends?: string[];
}

export interface Loop {
  config: any;
  checkpoint: any;
  checkpointMetadata: any;
  checkpointConfig: any;
  checkpointer?: any;
  channels: Record<string, any>;
  nodes: Record<string, Node>;
  tasks: Record<string, PregelTask>;
  step: number;
  isNested: boolean;
  cache?: unknown;
  store?: { stop(): Promise<void> };
  tick(params: unknown): Promise<boolean>;
  putWrites(task: string, writes: [string, unknown][], ...rest: unknown[]): void;
  _putCheckpoint(metadata: unknown): unknown;
  _checkpointerChainedPromise: Promise<unknown>;
}

export interface PregelTask {
  id: string;
  name: string;
  path?: any[];
  input: unknown;
  config: any;
  writes: [string, unknown][];
}

/** How a task ended, after its retries. */
export interface Settled {
  task: PregelTask;
  error?: any;
}

export interface Serde {
  dumpsTyped(value: unknown): Promise<[string, Uint8Array]>;
  loadsTyped(type: string, data: Uint8Array | string): Promise<any>;
}

export interface Store {
  batch(operations: any[]): Promise<any[]>;
}

export interface Library {
  version: string;
  BaseCheckpointSaver: new (serde?: Serde) => { serde: Serde };
  BaseStore: new () => object;
  Command: new (fields: object) => unknown;
  InMemoryStore: new () => Store;
  MemorySaver: new (serde?: Serde) => any;
  Send: new (node: string, args: unknown) => unknown;
  /** Only in releases that give each question of a task its own id. */
  interruptId?: (namespace: string, answered: number) => string;
}
