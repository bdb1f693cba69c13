/** A table that makes only the cells in sight, so its size does not matter. */

import { element, redrawing, type View } from "./dom";
import { exact, isFinite, type Numbers } from "./numbers";

const ROW_HEIGHT = 22;
const ROWS_IN_SIGHT = 10;
// Browsers cap an element's size, so a longer table scrolls in larger steps.
const MOST_PIXELS = 4_000_000;
const SAMPLES_FOR_THE_WIDTH = 2000;
const PIXELS_FOR_A_CHARACTER = 8;
const PADDING = 16;
const SCROLL_BAR = 12;

export class Table implements View {
  readonly node = element("div", "scroller");
  readonly stop: () => void;
  private readonly spacer = element("div");
  private readonly grid = element("table", "cells");
  private readonly cellWidth: number;
  private readonly headWidth: number;
  private chosen: number | undefined;

  /** Without `columns` the array is flat, and wraps to the width. */
  constructor(
    private readonly numbers: Numbers,
    private readonly columns: number | undefined,
    private readonly wrong: Set<number>,
  ) {
    const { values } = numbers;
    let longest = 4;
    for (let index = values.length - 1; index >= 0; index -= Math.ceil(values.length / SAMPLES_FOR_THE_WIDTH)) {
      longest = Math.max(longest, numbers.brief(values[index] ?? 0).length);
    }
    this.cellWidth = longest * PIXELS_FOR_A_CHARACTER + PADDING;
    this.headWidth = String(values.length).length * PIXELS_FOR_A_CHARACTER + PADDING;
    this.spacer.append(this.grid);
    this.node.append(this.spacer);
    this.node.tabIndex = 0;
    this.node.addEventListener("scroll", () => this.draw());
    this.stop = redrawing(this.node, () => this.draw());
  }

  reveal(index: number): void {
    const { across, down, shownAcross, shownDown } = this.layout();
    const fraction = (place: number, shown: number, total: number) =>
      (place - (shown >> 1)) / Math.max(total - shown, 1);
    this.chosen = index;
    this.node.scrollTop =
      fraction(Math.floor(index / across), shownDown, down) * (this.node.scrollHeight - this.node.clientHeight);
    this.node.scrollLeft =
      fraction(index % across, shownAcross, across) * (this.node.scrollWidth - this.node.clientWidth);
    this.draw();
  }

  private layout() {
    const fitting = Math.max(Math.floor((this.node.clientWidth - this.headWidth) / this.cellWidth), 1);
    const across = this.columns ?? Math.min(2 ** Math.floor(Math.log2(fitting)), 16, this.numbers.values.length);
    const down = Math.ceil(this.numbers.values.length / across);
    return { across, down, shownAcross: Math.min(across, fitting), shownDown: Math.min(down, ROWS_IN_SIGHT) };
  }

  private draw(): void {
    const { node, spacer } = this;
    const { across, down, shownAcross, shownDown } = this.layout();
    const height = (shownDown + 1) * ROW_HEIGHT;
    node.style.height = `${height + (across > shownAcross ? SCROLL_BAR : 0)}px`;
    spacer.style.height = `${height + Math.min((down - shownDown) * ROW_HEIGHT, MOST_PIXELS)}px`;
    spacer.style.width = `calc(100% + ${Math.min((across - shownAcross) * this.cellWidth, MOST_PIXELS)}px)`;
    this.grid.style.width = `${this.headWidth + shownAcross * this.cellWidth}px`;
    const first = (scrolled: number, range: number, hidden: number) =>
      range > 0 ? Math.round(Math.min(scrolled / range, 1) * hidden) : 0;
    const top = first(node.scrollTop, node.scrollHeight - node.clientHeight, down - shownDown);
    const left = first(node.scrollLeft, node.scrollWidth - node.clientWidth, across - shownAcross);
    const columns = Array.from({ length: shownAcross }, (_, offset) => left + offset);
    const corner = element("th");
    corner.style.width = `${this.headWidth}px`;
    const heading = element(
      "tr",
      "",
      corner,
      ...columns.map((column) => element("th", "", `${this.columns ? "" : "+"}${column}`)),
    );
    const rows = Array.from({ length: shownDown }, (_, offset) => {
      const row = top + offset;
      const label = element("th", "", String(this.columns ? row : row * across));
      return element("tr", "", label, ...columns.map((column) => this.cell(row * across + column)));
    });
    this.grid.replaceChildren(heading, ...rows);
  }

  private cell(index: number): HTMLElement {
    const value = this.numbers.values[index];
    if (value === undefined) {
      return element("td");
    }
    const cell = element("td", "", this.numbers.brief(value));
    cell.classList.toggle("wrong", this.wrong.has(index));
    cell.classList.toggle("odd", !isFinite(value));
    cell.classList.toggle("chosen", index === this.chosen);
    cell.title = `[${index}] = ${exact(value)}`;
    return cell;
  }
}
