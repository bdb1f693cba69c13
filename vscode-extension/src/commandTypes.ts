/** Made by scripts/command_types.py, from lsp/warpforth_lsp/command_types.py. */

export type Value = number | string;

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

/** A range in one file, as that was when the command began. */
export interface Location {
  uri: string;
  range: Range;
}

/** A location, with what happened there. */
export interface Mark {
  uri: string;
  range: Range;
  message: string;
}

export type NoArgument = Record<string, never>;

export interface FileArgument {
  uri: string;
}

/** Names a kernel. A file with only one needs no `kernel`. */
export interface KernelArgument {
  uri: string;
  kernel?: string;
  show?: boolean;
}

export interface RunArgument {
  uri: string;
  kernel?: string;
  show?: boolean;
  device?: string;
  sanitize?: boolean;
  limit?: number;
  timeout?: number;
}

export interface PtxArgument {
  uri: string;
  kernel?: string;
  show?: boolean;
  arch?: string;
  assemble?: boolean;
  general?: boolean;
}

export interface SelectionArgument {
  uri: string;
  range: Range;
}

/** A command that failed has both of these fields. */
export interface Fallible {
  error?: string;
  failure?: string;
}

export interface Difference {
  name: string;
  index: number;
  field?: string;
  expected: Value;
  actual: Value;
}

export interface Expectation {
  passed: boolean;
  checked: number;
  wrong: number;
  wrongElements: Record<string, number[]>;
  wrongFields?: Record<string, string[]>;
  differences: Difference[];
  reasons?: string[];
}

/** One word of a trace, which starts at an access and goes on with the calls that led to it. */
export interface Frame {
  uri: string;
  range: Range;
  file: string;
  line: number;
  column: number;
  word: string;
}

/** The location is that of an access itself. `file`, `line` and `column` are in the kernel's own source. */
export interface Traced {
  uri: string;
  range: Range;
  file: string;
  line: number;
  column: number;
  trace: Frame[];
}

export interface ThreadAccess {
  uri: string;
  range: Range;
  file: string;
  line: number;
  column: number;
  trace: Frame[];
  block: number[];
  thread: number[];
}

export interface Finding {
  uri: string;
  range: Range;
  file: string;
  line: number;
  column: number;
  trace: Frame[];
  block: number[];
  thread: number[];
  code: string;
  message: string;
  label: string;
  help: string;
  array: string | null;
  index: number | null;
  field: string | null;
  count: number;
  other: ThreadAccess | null;
  scheduleSeed: number | null;
  related: Mark[];
}

export interface Writes {
  never: number;
  once: number;
  moreThanOnce: number;
}

export interface ArrayCounts {
  space: string;
  loads: number;
  stores: number;
  atomics: number;
  bytesRead: number;
  bytesWritten: number;
  writes: Writes | null;
  fieldWrites?: Record<string, Writes>;
}

export interface SiteCounts {
  uri: string;
  range: Range;
  file: string;
  line: number;
  column: number;
  trace: Frame[];
  word: string;
  kind: string;
  space: string;
  arrays: string[];
  requests: number;
  accesses: number;
  transactions: number;
  fewestTransactions: number;
  efficiency: number;
  bankConflicts: number;
}

export interface Counts {
  globalLoads: number;
  globalStores: number;
  sharedLoads: number;
  sharedStores: number;
  atomics: number;
  barriers: number;
  arrays: Record<string, ArrayCounts>;
  sites: SiteCounts[];
}

/** One number in a record, such as `pos[1]`. `path` has the keys that lead to it in the record's object. */
export interface Field {
  name: string;
  dtype: string;
  path: (string | number)[];
}

/** The optional fields are missing if the run failed before it could give them. */
export interface RunResult {
  error?: string;
  failure?: string;
  revision: string;
  ok: boolean;
  kernel?: string;
  device: string | null;
  deviceName?: string;
  grid?: number[];
  block?: number[];
  seconds: number | null;
  note?: string;
  outputs: Record<string, Value[] | Record<string, unknown>[]>;
  shapes: Record<string, number[]>;
  dtypes?: Record<string, string>;
  fields?: Record<string, Field[]>;
  written?: string[];
  truncated: string[];
  expect: Expectation | null;
  printed: string;
  printedIsCut: boolean;
  places?: Mark[];
  ranges?: Range[];
  findings?: Finding[];
  counts?: Counts | null;
}

/** How many blocks, and so warps, one multiprocessor holds at a time. */
export interface Occupancy {
  block: number[];
  blocks: number;
  warps: number;
  mostWarps: number;
  limitedBy: string[];
  blocksAllowedBy: Record<string, number>;
}

export interface PtxResult {
  error?: string;
  failure?: string;
  revision: string;
  kernel?: string;
  ptx: string | null;
  arch: string | null;
  lines: (number | null)[];
  variant?: "launched" | "general";
  whyGeneral?: string;
  sharedBytes?: number;
  registers?: number;
  localBytes?: number;
  spillStoreBytes?: number;
  spillLoadBytes?: number;
  wgmmaWarnings?: string[];
  whyNoRegisters?: string;
  occupancy?: Occupancy;
  whyNoOccupancy?: string;
}

/** `revision` is null if the file cannot be read. */
export interface Revision {
  revision: string | null;
  uris: string[];
}

/** What a run of a file would start from. `samples` is a digest of the state of its sample files. */
export interface Inputs {
  revision: string;
  samples: string;
  includePath: string[];
}

/** `range` is null if there is no word that gives a value by itself. */
export interface Evaluable {
  range: Range | null;
}

/** `range` is that of its `kernel` line. */
export interface Kernel {
  name: string;
  range: Range;
}

export interface Kernels {
  kernels: Kernel[];
}

/** `effect` is null if the selection has none, and `reason` then says why. */
export interface PhraseEffect {
  effect: string | null;
  reason?: string;
}

export interface StandardLibrary {
  uri: string;
  isInstalled: boolean;
}

export interface Gpu {
  device: string;
  name: string;
  arch: string;
}

export interface Machine {
  error?: string;
  failure?: string;
  gpu?: Gpu | null;
  whyNoGpu?: string | null;
  cpu?: string;
  architectures?: string[];
}

export interface Commands {
  "warpforth.device": { argument: NoArgument; result: Machine };
  "warpforth.effect": { argument: SelectionArgument; result: PhraseEffect };
  "warpforth.evaluable": { argument: SelectionArgument; result: Evaluable };
  "warpforth.inputs": { argument: FileArgument; result: Inputs };
  "warpforth.kernels": { argument: FileArgument; result: Kernels };
  "warpforth.ptx": { argument: PtxArgument; result: PtxResult };
  "warpforth.revision": { argument: FileArgument; result: Revision };
  "warpforth.run": { argument: RunArgument; result: RunResult };
  "warpforth.standardLibrary": { argument: NoArgument; result: StandardLibrary };
}
