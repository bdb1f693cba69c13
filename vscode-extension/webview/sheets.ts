/** How an array's numbers are laid out in its table: as they come, or with a row for each record. */

import type { Expectation } from "../src/protocol";
import type { Output } from "../src/results/report";
import { Numbers } from "./numbers";

export interface ShownSeries {
  name: string;
  numbers: Numbers;
  /** The elements in which it is not as expected. */
  wrong: Set<number>;
}

/** The cells hold each series of the first element, then each of the second, and so on. */
export interface Sheet {
  series: ShownSeries[];
  /** In cells. */
  length: number;
  /** Without it the cells wrap to the width. */
  columns: number | undefined;
  heading(column: number): string;
  /** Of the row that starts at this cell. */
  label(start: number): string;
  longestLabel: number;
}

export function shownSeries(output: Output, expect: Expectation | null): ShownSeries[] {
  const series = output.series.map(({ name, values }) => ({
    name,
    numbers: new Numbers(values),
    wrong: new Set<number>(),
  }));
  const byName = new Map(series.map((each) => [each.name, each]));
  const ofOutput = <Item>(byArray: Record<string, Item[]> = {}) =>
    new Map(Object.entries(byArray)).get(output.name) ?? [];
  const fields = ofOutput(expect?.wrongFields);
  ofOutput(expect?.wrongElements).forEach((element, at) => byName.get(fields[at] ?? "")?.wrong.add(element));
  return series;
}

export function numberSheet(series: ShownSeries, columns: number | undefined): Sheet {
  const { length } = series.numbers.values;
  return {
    series: [series],
    length,
    columns,
    heading: (column) => `${columns ? "" : "+"}${column}`,
    label: (start) => String(start / (columns ?? 1)),
    longestLabel: String(length).length,
  };
}

export function recordSheet(series: ShownSeries[], shape: number[]): Sheet {
  return {
    series,
    length: (series[0]?.numbers.values.length ?? 0) * series.length,
    columns: series.length,
    heading: (column) => series[column]?.name ?? "",
    label: (start) => elementName(shape, start / series.length),
    longestLabel: `[${shape.join()}]`.length,
  };
}

/** What follows an array's name, such as `[3,17].pos[1]`, from a place in row-major order. */
export function elementName(shape: number[], flat: number, field = ""): string {
  const stride = (axis: number) => shape.slice(axis + 1).reduce((product, extent) => product * extent, 1);
  const indices = shape.length > 0 ? shape.map((extent, axis) => Math.floor(flat / stride(axis)) % extent) : [flat];
  return `[${indices.join()}]${field && `.${field}`}`;
}
