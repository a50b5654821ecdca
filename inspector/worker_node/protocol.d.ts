// Made by `python -m inspector.protocol.schema`.

export type Acting = { effect: Effect; replayable: Array<string>; loading: boolean; left_over: boolean; doubtful?: boolean };

export type Advance = { way: "into" | "over" | "out" | "continue" | "back" | "reverse"; breakpoints?: Array<LineBreak> };

export type Aligning = { messages: Array<[Record<string, any>, Record<string, any>]> };

export type Allowed = { everything?: boolean; names?: Array<string>; endings?: Array<string>; paths?: Array<string> };

export type Answered = { node: string; calls: Array<AskedCall>; effect: Effect };

export type Answering = { node: string; answers: number; place: number; runs_several_tools: boolean };

export type Answers = { by_id: Record<string, any>; askers: Record<string, string>; answered_before: Array<string> };

export type AskedCall = { id: string; name: string; args: string };

export type Assign = { spot: Spot; name: string; source: string };

export type Begun = { number: number; caller: Caller | null; agent: string | null; purpose: string | null; sent: Sent | null; lane?: number | null };

export type Blob = { type: string; data: Uint8Array };

export type BlobRow = { channel: string; version: string; type: string; size: number; data: Uint8Array | null };

export type Broken = { failure: Failure; loading?: boolean };

export type CallBegun = { call: Begun };

export type CallEnded = { call: Ended };

export type CallReady = { call: Outgoing };

export type CallSeen = { thread: string; run: number; begun: Begun; ended: Ended; elsewhere?: boolean };

export type Caller = { checkpoint: string; task: string; path: Array<string>; position: Array<[string, number | null]> };

export type Carried = { writes: Array<WriteRow>; tasks: Array<DueTask> };

export type CheckpointSeen = { thread: string; row: FullRow; run: RunSeen | null; saver?: string };

export type Choose = { setup: Setup; graphs: Record<string, Target>; recorded: Array<string> };

export type CopySent = { response?: HttpResponse | null; error?: string | null };

export type Counted = { thread: string; head: string | null; first: string | null; checkpoints: number; writes: number };

export type Decision = { system?: string | null; parameters?: Record<string, any> | null; sends?: boolean; uncached?: boolean };

export type DeclaredEdge = { source: string; target: string; conditional: boolean; label: string | null };

export type DeclaredNode = { name: string; file: string | null; line: number | null; users: boolean; subgraph: DeclaredShape | null; tools: Record<string, [string, number]>; subagents?: Record<string, DeclaredShape> };

export type DeclaredShape = { nodes: Record<string, DeclaredNode>; edges: Array<DeclaredEdge>; channels: Array<string> };

export type Declined = { why: string; unknown_name?: boolean };

export type Departure = { at: Place; live: Array<string>; edits: Array<Edit>; as_node: string | null; last_step: Array<Routing>; tasks?: Array<DueTask>; resent?: Array<WriteRow> };

export type Describe = { setup: Setup };

export type Description = { langgraph: string; shape: DeclaredShape; input_schema: Record<string, any> | null; context_schema: Record<string, any> | null; files: Array<string>; last_lines?: Array<[[string, number], number]> };

export type DueTask = { id: string; node: string; send_index: number | null };

export type Edit = { path: Array<any>; label: string; value: Given | null; merge: boolean };

export type EditMade = { path: Array<any>; old: Blob | null; new: Blob | null };

export type EditRequest = { setup: Setup; rows: Rows; departure: Departure };

export type Edited = { writes: Array<WriteRow>; replaced: Array<string>; readers: Array<string>; sends_before: Array<string>; sends_after: Array<string> };

export type Effect = { kind: "network" | "file" | "process" | "database"; target: string; file: string | null; line: number | null; node?: string | null };

export type Ended = { number: number; sent?: Sent | null; reply?: Blob | null; error?: string | null; seconds?: number; http?: HttpRequest | null; response?: HttpResponse | null; choices?: Record<string, any> | null };

export type Evaluate = { spot: Spot; source: string; statements?: boolean };

export type Failure = { type: string; message: string; node?: string | null; traceback?: string; frames?: Array<Frame>; causes?: Array<string>; ours?: boolean; effect?: Effect | null };

export type FailureSeen = { thread: string; checkpoint: string; task: string | null; failure: Failure; elsewhere?: boolean };

export type Fitting = { graphs: Record<string, GraphOutline> };

export type Frame = { file: string; line: number; function: string; code: string; users: boolean };

export type FullRow = { ns: string; id: string; parent: string | null; type: string; checkpoint: Uint8Array; metadata: Uint8Array; blobs?: Array<BlobRow> | null };

export type Given = { value: any };

export type GraphOutline = { nodes: Array<string>; channels: Array<string>; untracked: Array<string>; edges: Array<[string, string]> };

export type GraphPlace = { file: string; name: string; python: string; digest?: string; imported?: boolean };

export type Hello = { protocol: number; language: string; libraries: Record<string, string>; takes: Array<"edits" | "rerouting" | "model_changes" | "recorded_replies" | "reuse" | "one_task" | "pdb" | "lines" | "in_memory" | "names" | "in_place" | "subgraph_start" | "awaited" | "written_tests" | "held_calls"> };

export type HttpRequest = { path: string; body: Record<string, any> };

export type HttpResponse = { status: number; content_type: string; data: Uint8Array; retry_after?: number | null };

export type LangGraphSeen = { without_calls?: string | null; language?: string };

export type Line = { file: string; line: number; function: string };

export type LineBreak = { file: string; line: number; condition?: string };

export type ListThreads = { setup: Setup };

export type Mismatched = { number: number; is_stored: boolean; on_new_code: boolean; words: string | null; is_doubt?: boolean };

export type Misspelling = { wrong: string; known: Array<string> };

export type Namespaces = {  };

export type NewWrites = { rows: Array<WriteRow> };

export type Notice = { text: string; remedies?: Array<Remedy> };

export type Open = { spot: Spot; start?: number; most?: number };

export type OpenQuestion = { ticket: number; question: (Acting & { type: "Acting" }) | (Aligning & { type: "Aligning" }) | (Answered & { type: "Answered" }) | (Answering & { type: "Answering" }) | (CallBegun & { type: "CallBegun" }) | (CallEnded & { type: "CallEnded" }) | (CallReady & { type: "CallReady" }) | (Edited & { type: "Edited" }) | (Fitting & { type: "Fitting" }) | (Namespaces & { type: "Namespaces" }) | (Prompt & { type: "Prompt" }) | (Ready & { type: "Ready" }) | (Recall & { type: "Recall" }) | (RecordedResult & { type: "RecordedResult" }) | (Rerouting & { type: "Rerouting" }) | (Reuse & { type: "Reuse" }) | (StepMade & { type: "StepMade" }) | (StopWouldBeCaught & { type: "StopWouldBeCaught" }) | (TracerRunning & { type: "TracerRunning" }) | (TracerStopped & { type: "TracerStopped" }) };

export type Outgoing = { number: number; sent: Sent | null; http: HttpRequest | null; has_parameters?: boolean; copies?: Array<CopySent> | null };

export type Output = { stream: string; text: string; node: string | null };

export type PauseSettings = { pause: boolean; breakpoints: Array<LineBreak> };

export type Permit = { acts?: boolean; stores?: boolean; allowed?: Allowed; recorded_tools?: boolean; answered?: Record<string, Effect> };

export type Place = { ns: string; id: string };

export type Prompt = { text: string };

export type PythonSetup = { awaited?: boolean | null; server?: Server; aes_mode?: string };

export type Questioned = { asker: number; answers: number; questions: Array<Blob>; numbered: boolean };

export type ReadState = { setup: Setup; rows: Rows; at: Place };

export type ReadThread = { setup: Setup; thread: string };

export type Ready = { changes: RowChanges; next: Array<Array<string>>; nodes: Array<string>; other_nodes: Array<string> };

export type Recall = { namespace: Array<string>; key: string | null };

export type RecordedAnswers = { path: Array<string>; step: number; send_index: number | null; given: WriteRow | null; last: Array<WriteRow>; call?: string | null };

export type RecordedResult = { path: Array<string>; calls: Array<AskedCall>; whole_task: boolean };

export type RecordedWrites = { writes: Array<WriteRow>; ids: Record<string, string> };

export type Refused = { cause: string; way_out: string; remedies: Array<Remedy>; loading?: boolean; misspelt?: Misspelling | null };

export type Remedy = { option: "accept" | "allow" | "answer" | "answer-to" | "as-node" | "async" | "at" | "config" | "context" | "good" | "expect" | "graph" | "header" | "ignore" | "in-place" | "input" | "into" | "name" | "pdb" | "python" | "reveal" | "set" | "steps" | "sync" | "write"; value?: string };

export type Remembered = { namespace: Array<string>; key: string; value: Blob; created: string | null; updated: string | null };

export type Reply = { ticket: number; to: string; value: any };

export type Rerouting = { has_edges: boolean; writes: Array<WriteRow> };

export type Restart = { dropped: Array<[string, string, string, number]>; namespaces: Array<string> };

export type Result = { to: string; value: any };

export type Reuse = { checkpoint: string; path: Array<string>; send_index: number | null; reads: Array<string> | null };

export type Routing = { node: string; writes: Array<WriteRow> };

export type RowChanges = { edits?: Array<EditMade>; checkpoints?: Array<FullRow>; writes?: Array<WriteRow>; dropped?: Array<[string, string, string, number]>; restarted?: Array<string> };

export type Rows = { thread: string; encrypted: boolean; checkpoints?: Array<FullRow>; writes?: Array<WriteRow>; unapplied?: Array<Unapplied> };

export type Ruling = { request?: HttpRequest | null; reply?: Record<string, any> | null; choices?: Record<string, any> | null; response?: HttpResponse | null; stop?: string | null; refusal?: string | null; hold?: boolean; copies?: Array<Record<string, any>> };

export type RunBegan = { thread: string; checkpoint: string; saver: "none" | "memory" | "own" | "encrypting"; run: RunSeen | null };

export type RunPermission = { thread: string; run: boolean };

export type RunRequest = { setup: Setup; rows: Rows; departure: Departure | null; given: (Answers & { type: "Answers" }) | (Given & { type: "Given" }) | null; until: string | null; reuse: Array<string>; named_nodes?: Array<string>; stored_input?: Blob | null; asked_at?: number | null; changes_models?: boolean };

export type RunResult = { failure: Failure | null; ran: Array<string>; values: Record<string, Blob> | null };

export type RunSeen = { test: string; given: Record<string, any>; place: GraphPlace | null; unrecorded?: Array<Array<string>>; secret?: Array<Array<string>> };

export type SavedThread = { checkpoints: Array<[FullRow, Array<Blob>]>; writes: Array<WriteRow> };

export type Sent = { model: string | null; messages: Array<Blob>; tools: Array<Record<string, any>>; parameters: Record<string, any> };

export type Server = { graphs?: Array<Target>; import_path?: Array<string>; store?: Target | null; search_index?: Record<string, any> | null; serde?: Record<string, any> | null; embed?: Target | null };

export type Setup = { graph: Target | null; root: string | null; config: Record<string, any>; metadata: Record<string, any>; context: Given | null; recursion_limit: number | null; tokens: boolean; python?: PythonSetup; purpose?: "describe" | "read" | "edit" | "run" | "verify"; thread?: string | null; kept_context?: any; permit?: Permit };

export type Shown = { name: string; text: string; type?: string; size?: number; spot?: Spot | null };

export type ShownRows = { rows: Array<Shown> };

export type Spot = { moment: number; level?: number; path?: Array<number>; result?: number | null };

export type Stand = { moment: number; reason: "step" | "breakpoint" | "pause" | "exception"; stack: Array<Line>; locals: Array<Shown>; live: boolean; first: boolean; note?: string; error?: string };

export type Started = { node: string };

export type StateAt = { values: Record<string, Blob>; next: Array<string> };

export type StepMade = { row: FullRow; path: Array<string>; ran: Array<string>; next: Array<string> };

export type StopWouldBeCaught = { reason: string };

export type Target = { file: string | null; module: string | null; name: string | null; script?: boolean };

export type TaskResult = { recorded: Array<Written>; writes?: Array<Written>; failure?: Failure | null; abandoned?: boolean; skipped?: boolean; rows?: Array<WriteRow>; seconds?: number; by_hand?: Array<string>; questioned?: Array<Questioned> };

export type TracerRunning = {  };

export type TracerStopped = { answer: (Declined & { type: "Declined" }) | (ShownRows & { type: "ShownRows" }) | (Stand & { type: "Stand" }) };

export type Unapplied = { at: Place; nodes: Record<string, string>; half_applied: boolean; spent: Array<string>; early: Array<string>; sent: boolean; redo_all: boolean };

export type Verify = { setup: Setup; rows: Rows; task: WantedTask; recorded: Array<WriteRow>; answers: Array<RecordedAnswers>; pdb: boolean; edited?: Departure | null; only_a_model?: boolean; traced?: boolean };

export type WantedTask = { at: Place; name: string; send_index: number | null; caller_at?: Place | null };

export type Whereabouts = { frames: Array<Frame> };

export type WriteRow = { thread: string; ns: string; checkpoint: string; task: string; path: string; idx: number; channel: string; type: string; value: Uint8Array };

export type WritesSeen = { rows: Array<WriteRow> };

export type Written = { channel: string; blob: Blob };

export type Requests = {
  Choose: [Choose, Record<string, number>];
  Describe: [Describe, Description];
  EditRequest: [EditRequest, RowChanges];
  ListThreads: [ListThreads, Array<Counted>];
  ReadState: [ReadState, StateAt];
  ReadThread: [ReadThread, SavedThread];
  RunRequest: [RunRequest, RunResult];
  Verify: [Verify, TaskResult];
};

export type Questions = {
  Acting: [Acting, null];
  Aligning: [Aligning, Refused | Array<Record<string, any>>];
  Answered: [Answered, null];
  Answering: [Answering, Array<Mismatched>];
  CallBegun: [CallBegun, Decision];
  CallEnded: [CallEnded, null];
  CallReady: [CallReady, Ruling];
  Edited: [Edited, (Refused & { type: "Refused" }) | (Restart & { type: "Restart" })];
  Fitting: [Fitting, Refused | null];
  Namespaces: [Namespaces, Array<Array<string>>];
  Prompt: [Prompt, string | null];
  Ready: [Ready, (Refused & { type: "Refused" }) | (RunPermission & { type: "RunPermission" })];
  Recall: [Recall, Array<Remembered> | null];
  RecordedResult: [RecordedResult, RecordedWrites | null];
  Rerouting: [Rerouting, (Carried & { type: "Carried" }) | (Refused & { type: "Refused" })];
  Reuse: [Reuse, RecordedWrites | null];
  StepMade: [StepMade, boolean];
  StopWouldBeCaught: [StopWouldBeCaught, null];
  TracerRunning: [TracerRunning, PauseSettings];
  TracerStopped: [TracerStopped, (Advance & { type: "Advance" }) | (Assign & { type: "Assign" }) | (Evaluate & { type: "Evaluate" }) | (Open & { type: "Open" })];
};
