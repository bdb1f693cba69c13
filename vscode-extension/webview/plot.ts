/** A line plot. Dragging zooms in, and a double click zooms out. */

import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { element, redrawing, themeColour, type View } from "./dom";
import { brief, type Extent } from "./numbers";

const HEIGHT = 190;
const PIXELS_FOR_A_CHARACTER = 7;

export function linePlot(values: Float64Array, extent: Extent, onPick: (index: number) => void): View {
  const node = element("div", "plot");
  const indices = new Float64Array(values.length).map((_, index) => index);
  // A null is a gap in the line.
  const heights = extent.notFinite ? Array.from(values, (value) => (Number.isFinite(value) ? value : null)) : values;
  const axis = (): uPlot.Axis => ({
    stroke: () => themeColour("descriptionForeground"),
    grid: { stroke: () => themeColour("editorIndentGuide-background1") || "#8883", width: 1 },
    ticks: { show: false },
    font: `11px ${themeColour("font-family")}`,
    values: (_, ticks) => ticks.map(brief),
  });
  const options: uPlot.Options = {
    width: 100,
    height: HEIGHT,
    padding: [8, 28, 0, 0],
    scales: { x: { time: false } },
    cursor: { y: false },
    series: [
      { label: "index", value: (_, index: number | null) => index ?? "" },
      {
        label: "value",
        stroke: () => themeColour("charts-blue"),
        width: 1.5,
        value: (_, value: number | null) => value ?? "",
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
