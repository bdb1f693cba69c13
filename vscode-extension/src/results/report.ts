/** What passes between the results panel and its page. */

import type { Field, Location, RunResult, Value } from "../protocol";

/** One number of each element: a field of a record such as `pos[1]`, or with no name the element itself. */
export interface Series {
  name: string;
  /** Typed, because VS Code hands such an array to the page without copying it through JSON. */
  values: Float64Array | BigInt64Array | BigUint64Array;
}

export interface Output {
  name: string;
  dtype: string;
  shape: number[];
  isWritten: boolean;
  isOfRecords: boolean;
  series: Series[];
}

/** What ran: its file's name and URI, and a key that tells the file's kernels apart. */
interface Origin {
  file: string;
  uri: string;
  key: string;
}

export interface Report extends Origin, Omit<RunResult, "outputs" | "shapes" | "dtypes" | "fields" | "written"> {
  outputs: Output[];
}

/** Why the results on show are not those of the source as it stands. */
export type Staleness = "running" | "cancelled" | "edited" | "unknown";

/** With no report, only the staleness has changed. */
export interface Update {
  report?: Report;
  staleness?: Staleness;
}

/** Where the debugger starts: at the last store to an element, at a finding or the fault, or else at the first word. */
export interface Start {
  writer?: string;
  problem?: number;
}

export type Request = { type: "ready" } | { type: "reveal"; location: Location } | { type: "debug"; start: Start };

export function toReport(origin: Origin, result: RunResult): Report {
  const { outputs, shapes, dtypes, fields = {}, written, ...summary } = result;
  const records = new Map(Object.entries(fields));
  const arrays = Object.entries(outputs).map(([name, elements]) => {
    const dtype = dtypes?.[name] ?? "f64";
    return {
      name,
      dtype,
      shape: shapes[name] ?? [],
      isWritten: written?.includes(name) ?? true,
      isOfRecords: records.has(name),
      series: (records.get(name) ?? [{ name: "", dtype, path: [] }]).map((field) => seriesOf(field, elements)),
    };
  });
  return { ...summary, ...origin, outputs: arrays.sort((a, b) => Number(b.isWritten) - Number(a.isWritten)) };
}

function seriesOf({ name, dtype, path }: Field, elements: unknown[]): Series {
  const values = path.reduce((parts, key) => parts.map((part) => (part as Record<string, unknown>)[key]), elements);
  return { name, values: typed(dtype, values as Value[]) };
}

function typed(dtype: string, values: Value[]): Series["values"] {
  if (["i64", "u64"].includes(dtype) && values.some((value) => typeof value === "string")) {
    return dtype === "u64" ? BigUint64Array.from(values, BigInt) : BigInt64Array.from(values, BigInt);
  }
  return new Float64Array(values as number[]);
}
