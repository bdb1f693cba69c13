/** What passes between the results panel and its page. */

import type { Range, RunResult, RunSummary, Value } from "../protocol";

export interface Output {
  name: string;
  dtype: string;
  shape: number[];
  isWritten: boolean;
  /** Typed, because VS Code hands such an array to the page without copying it through JSON. */
  values: Float64Array | BigInt64Array;
}

export interface Report extends RunSummary {
  file: string;
  uri: string;
  outputs: Output[];
}

/** Why the results on show are not those of the source as it stands. */
export type Staleness = "running" | "cancelled" | "edited";

/** With no report, only the staleness has changed. */
export interface Update {
  report?: Report;
  staleness?: Staleness;
}

export type Request = { type: "ready" } | { type: "reveal"; range: Range };

export function toReport(
  file: string,
  uri: string,
  { outputs, shapes, dtypes, written, ...summary }: RunResult,
): Report {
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
  return { ...summary, file, uri, outputs: arrays.sort((a, b) => Number(b.isWritten) - Number(a.isWritten)) };
}

function typed(dtype: string, values: Value[]): Float64Array | BigInt64Array {
  const needsEveryBit = dtype === "i64" && values.some((value) => typeof value === "string");
  return needsEveryBit ? BigInt64Array.from(values, BigInt) : new Float64Array(values as number[]);
}
