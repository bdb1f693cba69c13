import type { Output } from "../src/results/report";

export interface Extent {
  least: number;
  most: number;
  notFinite: number;
}

export function asFloats({ values }: Output): Float64Array {
  return values instanceof Float64Array ? values : Float64Array.from(values, Number);
}

export function extentOf(values: Float64Array): Extent {
  const extent = { least: Infinity, most: -Infinity, notFinite: 0 };
  for (const value of values) {
    if (Number.isFinite(value)) {
      extent.least = Math.min(extent.least, value);
      extent.most = Math.max(extent.most, value);
    } else {
      extent.notFinite++;
    }
  }
  return extent;
}

export function exact(value: number | bigint): string {
  return Object.is(value, -0) ? "-0" : String(value);
}

/** Whole numbers keep every digit. */
export function brief(value: number | bigint): string {
  return typeof value === "bigint" || Number.isSafeInteger(value) ? exact(value) : String(Number(value.toPrecision(7)));
}
