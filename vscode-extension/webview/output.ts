/** One array: its picture and its table, drawn when its section is first opened. */

import type { Output, Report } from "../src/results/report";
import { counted } from "../src/text";
import { element, type View } from "./dom";
import { heatMap } from "./heatmap";
import { asFloats, brief, extentOf } from "./numbers";
import { linePlot } from "./plot";
import { Table } from "./table";

/** What the user has chosen for an array. It outlasts a run. */
export interface Choices {
  isOpen?: boolean;
  /** 0 for flat. */
  columns?: number;
}

/** A flat array with one element for each thread of a 2-D launch is most likely that launch's matrix. */
function naturalColumns({ shape }: Output, { grid = [], block = [] }: Report): number {
  const [width = 1, height = 1] = grid.map((blocks, axis) => blocks * (block[axis] ?? 1));
  return shape.length > 1 ? (shape.at(-1) ?? 0) : width > 1 && height > 1 && width * height === shape[0] ? width : 0;
}

export function outputSection(output: Output, report: Report, choices: Choices, onChoice: () => void): View {
  const length = output.shape.reduce((product, extent) => product * extent, 1);
  const notes = [
    !output.isWritten && "input",
    output.values.length < length && `first ${counted(output.values.length, "value")}`,
  ];
  const summary = element(
    "summary",
    "",
    element("span", "name", output.name),
    element("span", "quiet", [`${output.dtype}[${output.shape.join(", ")}]`, ...notes].filter(Boolean).join(" · ")),
  );
  const [facts, views] = [element("span", "quiet"), element("div")];
  const input = Object.assign(element("input"), { type: "number", min: "0", placeholder: "flat" });
  const node = element(
    "details",
    "output",
    summary,
    element("div", "tools", facts, element("label", "", "Columns ", input)),
    views,
  );
  const wrong = new Set(
    report.expect?.differences.filter(({ name }) => name === output.name).map(({ index }) => index),
  );
  let drawn: View[] = [];
  const stop = () => drawn.forEach((view) => view.stop());

  function draw(): void {
    stop();
    const floats = asFloats(output);
    const extent = extentOf(floats);
    const columns = Math.min(choices.columns ?? naturalColumns(output, report), floats.length) || undefined;
    const table = new Table(output, columns, wrong);
    const pick = (index: number) => table.reveal(index);
    const picture =
      floats.length > 1 && (columns ? heatMap(floats, columns, extent, pick) : linePlot(floats, extent, pick));
    drawn = picture ? [picture, table] : [table];
    views.replaceChildren(...drawn.map((view) => view.node));
    input.value = columns ? String(columns) : "";
    const range = extent.least <= extent.most && `from ${brief(extent.least)} to ${brief(extent.most)}`;
    facts.textContent = [range, extent.notFinite > 0 && `${extent.notFinite.toLocaleString("en")} not finite`]
      .filter(Boolean)
      .join(" · ");
  }

  input.addEventListener("change", () => {
    choices.columns = Math.max(Math.floor(input.valueAsNumber) || 0, 0);
    onChoice();
    draw();
  });
  summary.addEventListener("click", () => {
    choices.isOpen = !node.open;
    onChoice();
  });
  node.addEventListener("toggle", () => node.open && drawn.length === 0 && draw());
  node.open = choices.isOpen ?? output.isWritten;
  return { node, stop };
}
