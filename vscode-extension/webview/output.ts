/** One array: its picture and its table, drawn when its section is first opened. */

import type { Output, Report } from "../src/results/report";
import { counted } from "../src/text";
import { element, link, type View } from "./dom";
import { heatMap } from "./heatmap";
import { Numbers } from "./numbers";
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
  const wrong = new Set(report.expect?.wrongElements[output.name]);
  let drawn: View[] = [];
  const stop = () => drawn.forEach((view) => view.stop());

  function draw(): void {
    stop();
    const numbers = new Numbers(output.values);
    const { floats, least, most, notFinite } = numbers;
    const columns = Math.min(choices.columns ?? naturalColumns(output, report), floats.length) || undefined;
    const table = new Table(numbers, columns, wrong);
    const pick = (index: number) => table.reveal(index);
    const hasPicture = floats.length > 1 && least <= most;
    drawn = hasPicture ? [columns ? heatMap(numbers, columns, pick) : linePlot(numbers, pick), table] : [table];
    views.replaceChildren(...drawn.map((view) => view.node));
    input.value = columns ? String(columns) : "";
    const range =
      least < most
        ? `from ${numbers.brief(least)} to ${numbers.brief(most)}`
        : hasPicture
          ? `all ${numbers.brief(least)}`
          : "";
    const finders = [
      notFinite > 0 &&
        link(`${notFinite.toLocaleString("en")} not finite`, () =>
          pick(floats.findIndex((value) => !Number.isFinite(value))),
        ),
      wrong.size > 0 && link(`${wrong.size.toLocaleString("en")} wrong`, () => pick([...wrong][0] ?? 0)),
    ];
    facts.replaceChildren(element("span", "row", range, ...finders));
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
  node.open = choices.isOpen ?? (output.isWritten && !report.counts);
  return { node, stop };
}
