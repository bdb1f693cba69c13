/** A matrix as colours, from its least value to its greatest. */

import { interpolateViridis } from "d3-scale-chromatic";
import { element, type View } from "./dom";
import { exact, type Numbers } from "./numbers";

// A larger matrix is sampled: no panel has more pixels than this.
const MOST_PIXELS = 1024;
const HEIGHT = 240;
const MOST_MARKS = 80;
const SHADES = 256;
const NOT_FINITE = "#ff2fb3";

/** The pixel's four bytes, red first. */
function pixel(colour: string): number[] {
  return [...[1, 3, 5].map((at) => parseInt(colour.slice(at, at + 2), 16)), 255];
}

const COLOURS = Array.from({ length: SHADES }, (_, shade) => interpolateViridis(shade / (SHADES - 1)));
const PALETTE = new Uint32Array(Uint8Array.from([...COLOURS, NOT_FINITE].flatMap(pixel)).buffer);

/** Large enough to see, however far the picture is sampled or shrunk. */
function markNotFinite(canvas: HTMLCanvasElement, values: Float64Array, columns: number, rows: number): void {
  const context = canvas.getContext("2d");
  const [across, down] = [Math.min(columns, MOST_MARKS), Math.min(rows, MOST_MARKS)];
  const marks = new Set<number>();
  values.forEach((value, index) => {
    if (!Number.isFinite(value)) {
      marks.add(
        Math.floor((Math.floor(index / columns) * down) / rows) * across +
          Math.floor(((index % columns) * across) / columns),
      );
    }
  });
  if (context) {
    const [width, height] = [canvas.width / across, canvas.height / down];
    context.fillStyle = NOT_FINITE;
    marks.forEach((mark) =>
      context.fillRect((mark % across) * width, Math.floor(mark / across) * height, width, height),
    );
  }
}

export function heatMap(numbers: Numbers, columns: number, onPick: (index: number) => void): View {
  const { floats: values, least, most } = numbers;
  const rows = Math.ceil(values.length / columns);
  const canvas = element("canvas");
  const [width, height] = ([canvas.width, canvas.height] = [
    Math.min(columns, MOST_PIXELS),
    Math.min(rows, MOST_PIXELS),
  ]);
  const image = new ImageData(width, height);
  const pixels = new Uint32Array(image.data.buffer);
  for (let y = 0; y < height; y++) {
    const rowStart = Math.floor((y * rows) / height) * columns;
    for (let x = 0; x < width; x++) {
      const value = values[rowStart + Math.floor((x * columns) / width)];
      if (value !== undefined) {
        pixels[y * width + x] =
          PALETTE[Number.isFinite(value) ? Math.round(numbers.fraction(value) * (SHADES - 1)) : SHADES] ?? 0;
      }
    }
  }
  canvas.getContext("2d")?.putImageData(image, 0, 0);
  if (numbers.notFinite > 0) {
    markNotFinite(canvas, values, columns, rows);
  }
  canvas.style.width = `${Math.max((HEIGHT * columns) / rows, HEIGHT / 4)}px`;
  canvas.style.height = `${Math.max(Math.min(HEIGHT, (2 * HEIGHT * rows) / columns), HEIGHT / 4)}px`;

  const readout = element("div", "readout", "\u00a0");
  const under = ({ offsetX, offsetY }: MouseEvent) => {
    const place = (offset: number, size: number, count: number) =>
      Math.min(Math.max(Math.floor((offset / size) * count), 0), count - 1);
    const [row, column] = [place(offsetY, canvas.clientHeight, rows), place(offsetX, canvas.clientWidth, columns)];
    return { row, column, index: row * columns + column };
  };
  canvas.addEventListener("mousemove", (event) => {
    const { row, column, index } = under(event);
    const value = numbers.values[index];
    readout.textContent = value === undefined ? "\u00a0" : `[${row}, ${column}] = ${exact(value)}`;
  });
  canvas.addEventListener("mouseleave", () => (readout.textContent = "\u00a0"));
  canvas.addEventListener("click", (event) => onPick(under(event).index));
  const bar = element("div", "bar");
  bar.style.background = `linear-gradient(to top, ${COLOURS.filter((_, shade) => shade % 15 === 0).join()})`;
  const labels = element(
    "div",
    "labels",
    element("span", "", numbers.brief(most)),
    element("span", "", numbers.brief(least)),
  );
  return { node: element("div", "", element("div", "heat", canvas, bar, labels), readout), stop: () => undefined };
}
