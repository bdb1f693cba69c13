/** The results of the server's commands, as docs/language-server.md describes them. */

export const LANGUAGE = "warpforth";

/** The server's notice that a file which a document includes has changed. */
export const INCLUDES_CHANGED = "$/warpforth/includesChanged";

export interface Position {
  line: number;
  character: number;
}

export interface Range {
  start: Position;
  end: Position;
}

export interface LensArgument {
  uri: string;
  device: string;
  sanitize: boolean;
  show: boolean;
}

interface Fallible {
  error?: string;
  failure?: string;
}

/** A string where a JSON number would be wrong: NaN, an infinity, or an integer past 2^53. */
export type Value = number | string;

export interface Expectation {
  passed: boolean;
  checked: number;
  wrong: number;
  wrongElements: Record<string, number[] | undefined>;
  differences: { name: string; index: number; expected: Value; actual: Value }[];
}

export interface Finding {
  code: string;
  message: string;
  range: Range;
  label: string;
  help: string;
  related: { range: Range; message: string }[];
}

export interface ArrayCounts {
  space: string;
  loads: number;
  stores: number;
  atomics: number;
  writes: { never: number; once: number; moreThanOnce: number } | null;
}

export interface SiteCounts {
  range: Range;
  line: number;
  column: number;
  word: string;
  space: string;
  arrays: string[];
  requests: number;
  transactions: number;
  fewestTransactions: number;
  efficiency: number;
  bankConflicts: number;
}

export interface Counts {
  barriers: number;
  arrays: Record<string, ArrayCounts>;
  sites: SiteCounts[];
}

export interface RunSummary extends Fallible {
  ok: boolean;
  kernel?: string;
  device: string | null;
  deviceName?: string;
  grid?: number[];
  block?: number[];
  seconds: number | null;
  expect: Expectation | null;
  ranges?: Range[];
  printed?: string;
  printedIsCut?: boolean;
  findings?: Finding[];
  counts?: Counts | null;
}

export interface RunResult extends RunSummary {
  outputs: Record<string, Value[]>;
  shapes: Record<string, number[]>;
  dtypes?: Record<string, string>;
  written?: string[];
}

export interface PtxResult extends Fallible {
  ptx: string | null;
  arch: string | null;
  lines: (number | null)[];
  sharedBytes?: number;
  registers?: number;
  localBytes?: number;
}

export interface Machine extends Fallible {
  gpu?: { device: string; name: string; arch: string } | null;
  whyNoGpu?: string | null;
  cpu?: string;
  architectures?: string[];
}

export interface Results {
  "warpforth.run": RunResult;
  "warpforth.ptx": PtxResult;
  "warpforth.device": Machine;
}
