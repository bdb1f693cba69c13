/** A table that makes only the cells in sight, so its size does not matter. */

import { element, redrawing, type View } from "./dom";
import { exact, isFinite } from "./numbers";
import { elementName, type Sheet, type ShownSeries } from "./sheets";

const ROW_HEIGHT = 22;
const ROWS_IN_SIGHT = 10;
// Browsers cap an element's size, so a longer table scrolls in larger steps.
const MOST_PIXELS = 4_000_000;
const SAMPLES_FOR_THE_WIDTH = 2000;
const LONGEST_HEADING = 16;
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

  constructor(private readonly sheet: Sheet) {
    let longest = 4;
    for (const { name, numbers } of sheet.series) {
      const step = Math.ceil((numbers.values.length * sheet.series.length) / SAMPLES_FOR_THE_WIDTH);
      longest = Math.max(longest, Math.min(name.length, LONGEST_HEADING));
      for (let index = numbers.values.length - 1; index >= 0; index -= step) {
        longest = Math.max(longest, numbers.brief(numbers.values[index] ?? 0).length);
      }
    }
    this.cellWidth = longest * PIXELS_FOR_A_CHARACTER + PADDING;
    this.headWidth = sheet.longestLabel * PIXELS_FOR_A_CHARACTER + PADDING;
    this.spacer.append(this.grid);
    this.node.append(this.spacer);
    this.node.tabIndex = 0;
    this.node.addEventListener("scroll", () => this.draw());
    this.stop = redrawing(this.node, () => this.draw());
  }

  /** Scrolls to one number of an element, and marks it. */
  reveal(series: ShownSeries, index: number): void {
    const place = index * this.sheet.series.length + this.sheet.series.indexOf(series);
    const { across, down, shownAcross, shownDown } = this.layout();
    const fraction = (at: number, shown: number, total: number) => (at - (shown >> 1)) / Math.max(total - shown, 1);
    this.chosen = place;
    this.node.scrollTop =
      fraction(Math.floor(place / across), shownDown, down) * (this.node.scrollHeight - this.node.clientHeight);
    this.node.scrollLeft =
      fraction(place % across, shownAcross, across) * (this.node.scrollWidth - this.node.clientWidth);
    this.draw();
  }

  private layout() {
    const fitting = Math.max(Math.floor((this.node.clientWidth - this.headWidth) / this.cellWidth), 1);
    const across = this.sheet.columns ?? Math.min(2 ** Math.floor(Math.log2(fitting)), 16, this.sheet.length);
    const down = Math.ceil(this.sheet.length / across);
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
    const headings = columns.map((column) => this.sheet.heading(column));
    const heading = element(
      "tr",
      "",
      corner,
      ...headings.map((title) => Object.assign(element("th", "", title), { title })),
    );
    const rows = Array.from({ length: shownDown }, (_, offset) => {
      const start = (top + offset) * across;
      const label = element("th", "", this.sheet.label(start));
      return element("tr", "", label, ...columns.map((column) => this.cell(start + column)));
    });
    this.grid.replaceChildren(heading, ...rows);
  }

  private cell(place: number): HTMLElement {
    const { series } = this.sheet;
    const [own, index] = [series[place % series.length], Math.floor(place / series.length)];
    const value = own?.numbers.values[index];
    if (own === undefined || value === undefined) {
      return element("td");
    }
    const cell = element("td", "", own.numbers.brief(value));
    cell.classList.toggle("wrong", own.wrong.has(index));
    cell.classList.toggle("odd", !isFinite(value));
    cell.classList.toggle("chosen", place === this.chosen);
    cell.title = `${elementName([], index, own.name)} = ${exact(value)}`;
    return cell;
  }
}
