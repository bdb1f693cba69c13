/** One array: its picture and its table, drawn when its section is first opened. */

import type { Output, Report } from "../src/results/report";
import { counted } from "../src/text";
import { chosenValue } from "./debugging";
import { type Child, element, link, type View } from "./dom";
import { heatMap } from "./heatmap";
import { linePlot } from "./plot";
import { numberSheet, recordSheet, type ShownSeries, shownSeries } from "./sheets";
import { Table } from "./table";

/** What the user has chosen for an array. It outlasts a run. */
export interface Choices {
  isOpen?: boolean;
  /** 0 for flat. */
  columns?: number;
  /** The field of its records that the picture shows. */
  field?: string;
}

/** A flat array with one element for each thread of a 2-D launch is most likely that launch's matrix. */
function naturalColumns({ shape }: Output, { grid = [], block = [] }: Report): number {
  const [width = 1, height = 1] = grid.map((blocks, axis) => blocks * (block[axis] ?? 1));
  return shape.length > 1 ? (shape.at(-1) ?? 0) : width > 1 && height > 1 && width * height === shape[0] ? width : 0;
}

function summaryOf({ name, dtype, shape, isWritten, isOfRecords, series }: Output): HTMLElement {
  const [length, shown] = [shape.reduce((product, extent) => product * extent, 1), series[0]?.values.length ?? 0];
  const notes = [
    `${dtype}[${shape.join(", ")}]`,
    !isWritten && "input",
    shown < length && `first ${counted(shown, isOfRecords ? "record" : "value")}`,
  ];
  return element(
    "summary",
    "",
    element("span", "name", name),
    element("span", "quiet", notes.filter(Boolean).join(" · ")),
  );
}

/** A link to the first number that is not finite, and one to the first that is wrong, in whichever field. */
function finders(series: ShownSeries[], table: Table): Child[] {
  function finder(what: string, count: (each: ShownSeries) => number, first: (each: ShownSeries) => number): Child {
    const [total, found] = [series.reduce((sum, each) => sum + count(each), 0), series.find(count)];
    return found && link(`${total.toLocaleString("en")} ${what}`, () => table.reveal(found, first(found)));
  }
  return [
    finder(
      "not finite",
      ({ numbers }) => numbers.notFinite,
      ({ numbers }) => numbers.floats.findIndex((value) => !Number.isFinite(value)),
    ),
    finder(
      "wrong",
      ({ wrong }) => wrong.size,
      ({ wrong }) => [...wrong][0] ?? 0,
    ),
  ];
}

export function outputSection(output: Output, report: Report, choices: Choices, onChoice: () => void): View {
  const [summary, facts, views] = [summaryOf(output), element("span", "quiet"), element("div")];
  const input = Object.assign(element("input"), { type: "number", min: "0", placeholder: "flat" });
  const select = element("select");
  const controls = [
    output.isOfRecords && element("label", "", "Field ", select),
    element("label", "", "Columns ", input),
  ];
  const node = element(
    "details",
    "output",
    summary,
    element("div", "tools", facts, element("span", "row", ...controls)),
    views,
  );
  let series: ShownSeries[] | undefined;
  let drawn: View[] = [];
  const stop = () => drawn.forEach((view) => view.stop());

  function draw(): void {
    stop();
    if (series === undefined) {
      series = shownSeries(output, report.expect);
      series.forEach(({ name }) => select.append(element("option", "", name)));
    }
    const chosen =
      series.find(({ name }) => name === choices.field) ?? series.find(({ wrong }) => wrong.size) ?? series[0];
    if (chosen === undefined) {
      return;
    }
    const { numbers } = chosen;
    const { floats, least, most } = numbers;
    const columns = Math.min(choices.columns ?? naturalColumns(output, report), floats.length) || undefined;
    const sheet = output.isOfRecords ? recordSheet(series, output.shape) : numberSheet(chosen, columns);
    const caption = chosenValue(output);
    const table = new Table(sheet, caption);
    const pick = (index: number) => table.reveal(chosen, index);
    const hasPicture = floats.length > 1 && least <= most;
    drawn = hasPicture ? [columns ? heatMap(numbers, columns, pick) : linePlot(numbers, pick), table] : [table];
    views.replaceChildren(...drawn.map((view) => view.node));
    table.node.before(floats.length > 0 ? caption.node : "");
    input.value = columns ? String(columns) : "";
    select.selectedIndex = series.indexOf(chosen);
    const range =
      least < most
        ? `from ${numbers.brief(least)} to ${numbers.brief(most)}`
        : hasPicture
          ? `all ${numbers.brief(least)}`
          : "";
    const named = range && chosen.name ? `${chosen.name}: ${range}` : range;
    facts.replaceChildren(element("span", "row", named, ...finders(series, table)));
  }

  input.addEventListener("change", () => {
    choices.columns = Math.max(Math.floor(input.valueAsNumber) || 0, 0);
    onChoice();
    draw();
  });
  select.addEventListener("change", () => {
    choices.field = output.series[select.selectedIndex]?.name;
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
