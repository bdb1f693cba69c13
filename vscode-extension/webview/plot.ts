/** A line plot. Dragging zooms in, and a double click zooms out. */

import { ticks } from "d3-array";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { element, redrawing, themeColour, type View } from "./dom";
import type { Numbers } from "./numbers";

const HEIGHT = 190;
const PIXELS_FOR_A_CHARACTER = 7;

/** uPlot gets heights from 0 to 1, because its own ticks fail on spans that are tiny or huge. */
export function linePlot(numbers: Numbers, onPick: (index: number) => void): View {
  const [node, values] = [element("div", "plot"), numbers.floats];
  const indices = new Float64Array(values.length).map((_, index) => index);
  // A null is a gap in the line.
  const heights = Array.from(values, (value) => (Number.isFinite(value) ? numbers.fraction(value) : null));
  const [least, most] = [Number(numbers.least), Number(numbers.most)];
  const round =
    least < most && most - least > Math.abs(most) * 1e-13 && Number.isFinite(most - least) ? ticks(least, most, 4) : [];
  const marks = round.length > 1 ? round : [...new Set([least, most])];
  const axis = (): uPlot.Axis => ({
    stroke: () => themeColour("descriptionForeground"),
    grid: { stroke: () => themeColour("editorIndentGuide-background1") || "#8883", width: 1 },
    ticks: { show: false },
    font: `11px ${themeColour("font-family")}`,
  });
  const options: uPlot.Options = {
    width: 100,
    height: HEIGHT,
    padding: [8, 28, 0, 0],
    scales: { x: { time: false }, y: { range: [-0.04, 1.04] } },
    cursor: { y: false },
    series: [
      { label: "index", value: (_, index: number | null) => index ?? "" },
      {
        label: "value",
        stroke: () => themeColour("charts-blue"),
        width: 1.5,
        value: (_plot, _height, _series, index) => (index === null ? "" : String(numbers.values[index])),
      },
    ],
    axes: [
      {
        ...axis(),
        size: 26,
        space: 80,
        incrs: [0, 1, 2, 3, 4, 5, 6, 7].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power)),
      },
      {
        ...axis(),
        splits: () => marks.map((mark) => numbers.fraction(mark)),
        values: () => marks.map((mark) => numbers.brief(mark)),
        size: (_, labels: string[] | null) =>
          16 + PIXELS_FOR_A_CHARACTER * Math.max(2, ...(labels ?? []).map((label) => label.length)),
      },
    ],
  };
  const plot = new uPlot(options, [indices, heights], node);
  plot.over.addEventListener("click", () => typeof plot.cursor.idx === "number" && onPick(plot.cursor.idx));
  const stopRedrawing = redrawing(node, () => {
    plot.setSize({ width: Math.max(node.clientWidth, 100), height: HEIGHT });
    plot.redraw(false, true);
  });
  return {
    node,
    stop() {
      stopRedrawing();
      plot.destroy();
    },
  };
}
