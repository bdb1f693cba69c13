/** What passes between the results panel and its page. */

import type { Location, RunResult, Value } from "../protocol";

export interface Output {
  name: string;
  dtype: string;
  shape: number[];
  isWritten: boolean;
  /** Typed, because VS Code hands such an array to the page without copying it through JSON. */
  values: Float64Array | BigInt64Array | BigUint64Array;
}

/** What ran: its file's name and URI, and a key that tells the file's kernels apart. */
interface Origin {
  file: string;
  uri: string;
  key: string;
}

export interface Report extends Origin, Omit<RunResult, "outputs" | "shapes" | "dtypes" | "written"> {
  outputs: Output[];
}

/** Why the results on show are not those of the source as it stands. */
export type Staleness = "running" | "cancelled" | "edited" | "unknown";

/** With no report, only the staleness has changed. */
export interface Update {
  report?: Report;
  staleness?: Staleness;
}

export type Request = { type: "ready" } | { type: "reveal"; location: Location };

export function toReport(origin: Origin, { outputs, shapes, dtypes, written, ...summary }: RunResult): Report {
  const arrays = Object.entries(outputs).map(([name, values]) => {
    const dtype = dtypes?.[name] ?? "f64";
    return {
      name,
      dtype,
      shape: shapes[name] ?? [],
      isWritten: written?.includes(name) ?? true,
      values: typed(dtype, values),
    };
  });
  return { ...summary, ...origin, outputs: arrays.sort((a, b) => Number(b.isWritten) - Number(a.isWritten)) };
}

function typed(dtype: string, values: Value[]): Output["values"] {
  if (["i64", "u64"].includes(dtype) && values.some((value) => typeof value === "string")) {
    return dtype === "u64" ? BigUint64Array.from(values, BigInt) : BigInt64Array.from(values, BigInt);
  }
  return new Float64Array(values as number[]);
}
