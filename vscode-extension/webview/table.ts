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

/** Hears which number of which element the user has chosen, and when Enter is pressed on it. */
export interface Listener {
  onChoice(series: ShownSeries, index: number): void;
  onEnter(): void;
}

export class Table implements View {
  readonly node = element("div", "scroller");
  readonly stop: () => void;
  private readonly spacer = element("div");
  private readonly grid = element("table", "cells");
  /** For each series. */
  private readonly cellWidths: number[];
  private readonly headWidth: number;
  private chosen: number | undefined;

  /** The place of each cell in sight. */
  private readonly places = new Map<HTMLElement, number>();

  constructor(
    private readonly sheet: Sheet,
    private readonly listener: Listener,
  ) {
    this.cellWidths = sheet.series.map(({ name, numbers }) => {
      const step = Math.ceil(sheet.length / SAMPLES_FOR_THE_WIDTH);
      let longest = Math.max(Math.min(name.length, LONGEST_HEADING), 4);
      for (let index = numbers.values.length - 1; index >= 0; index -= step) {
        longest = Math.max(longest, numbers.brief(numbers.values[index] ?? 0).length);
      }
      return longest * PIXELS_FOR_A_CHARACTER + PADDING;
    });
    this.headWidth = sheet.longestLabel * PIXELS_FOR_A_CHARACTER + PADDING;
    this.spacer.append(this.grid);
    this.node.append(this.spacer);
    this.node.tabIndex = 0;
    this.node.addEventListener("scroll", () => this.draw());
    this.node.addEventListener("keydown", (event) => this.press(event));
    this.stop = redrawing(this.node, () => this.draw());
  }

  /** Scrolls to one number of an element, and marks it. */
  reveal(series: ShownSeries, index: number): void {
    const place = index * this.sheet.series.length + this.sheet.series.indexOf(series);
    if (place < this.sheet.length) {
      this.choose(place);
      this.scrollTo(place);
      this.node.focus({ preventScroll: true });
    }
  }

  private seriesAndIndex(place: number) {
    const { series } = this.sheet;
    return [series[place % series.length], Math.floor(place / series.length)] as const;
  }

  /** Does not draw, which would drop a selection of text. */
  private choose(place: number): void {
    const [series, index] = this.seriesAndIndex(place);
    this.chosen = place;
    this.places.forEach((each, cell) => cell.classList.toggle("chosen", each === place));
    if (series) {
      this.listener.onChoice(series, index);
    }
  }

  private press(event: KeyboardEvent): void {
    const { across, shownDown } = this.layout();
    const { chosen, sheet } = this;
    const at = chosen ?? 0;
    const rowsAway = (rows: number) => {
      const rowsBelow = Math.floor((sheet.length - 1 - at) / across);
      return at + across * Math.min(Math.max(rows, -Math.floor(at / across)), rowsBelow);
    };
    const targets: Record<string, number> = {
      ArrowLeft: Math.max(at - 1, 0),
      ArrowRight: Math.min(at + 1, sheet.length - 1),
      ArrowUp: rowsAway(-1),
      ArrowDown: rowsAway(1),
      PageUp: rowsAway(-shownDown),
      PageDown: rowsAway(shownDown),
      Home: 0,
      End: sheet.length - 1,
    };
    const target = targets[event.key];
    if (event.key === "Enter") {
      this.listener.onEnter();
    } else if (target !== undefined && !(event.altKey || event.ctrlKey || event.metaKey)) {
      event.preventDefault();
      const [firstInSight = 0] = this.places.values();
      const place = chosen === undefined && event.key.startsWith("Arrow") ? firstInSight : target;
      this.choose(place);
      if (![...this.places.values()].includes(place)) {
        this.scrollTo(place);
      }
    }
  }

  private scrollTo(place: number): void {
    const { across, down, hiddenAcross, shownDown } = this.layout();
    const [row, column] = [Math.floor(place / across), place % across];
    const fraction = (at: number, shown: number, hidden: number) => (at - (shown >> 1)) / Math.max(hidden, 1);
    const { node } = this;
    node.scrollTop = fraction(row, shownDown, down - shownDown) * (node.scrollHeight - node.clientHeight);
    node.scrollLeft = fraction(column, this.fitting(column, -1), hiddenAcross) * (node.scrollWidth - node.clientWidth);
    this.draw();
  }

  private widthOf(column: number): number {
    return this.cellWidths.at(column % this.cellWidths.length) ?? PADDING;
  }

  /** How many columns are in sight, from one of them to the right or to the left. At least that one is. */
  private fitting(start: number, step: 1 | -1): number {
    let [count, room] = [0, this.node.clientWidth - this.headWidth];
    while ((room -= this.widthOf(start + count * step)) >= 0) {
      count++;
    }
    return Math.max(count, 1);
  }

  private layout() {
    const { columns, length } = this.sheet;
    const across = columns ?? Math.min(2 ** Math.floor(Math.log2(this.fitting(0, 1))), 16, length);
    const down = Math.ceil(length / across);
    const hiddenAcross = Math.max(across - this.fitting(across - 1, -1), 0);
    return { across, down, hiddenAcross, shownDown: Math.min(down, ROWS_IN_SIGHT) };
  }

  private draw(): void {
    const { node, spacer } = this;
    const { across, down, hiddenAcross, shownDown } = this.layout();
    const height = (shownDown + 1) * ROW_HEIGHT;
    node.style.height = `${height + (hiddenAcross > 0 ? SCROLL_BAR : 0)}px`;
    spacer.style.height = `${height + Math.min((down - shownDown) * ROW_HEIGHT, MOST_PIXELS)}px`;
    spacer.style.width = `calc(100% + ${Math.min(hiddenAcross * this.widthOf(0), MOST_PIXELS)}px)`;
    const first = (scrolled: number, range: number, hidden: number) =>
      range > 0 ? Math.round(Math.min(scrolled / range, 1) * hidden) : 0;
    const top = first(node.scrollTop, node.scrollHeight - node.clientHeight, down - shownDown);
    const left = first(node.scrollLeft, node.scrollWidth - node.clientWidth, hiddenAcross);
    const columns = Array.from(
      { length: Math.min(this.fitting(left, 1), across - left) },
      (_, offset) => left + offset,
    );
    this.grid.style.width = `${columns.reduce((sum, column) => sum + this.widthOf(column), this.headWidth)}px`;
    const head = (title: string, width: number) => {
      const cell = Object.assign(element("th", "", title), { title });
      cell.style.width = `${width}px`;
      return cell;
    };
    const heads = columns.map((column) => head(this.sheet.heading(column), this.widthOf(column)));
    const heading = element("tr", "", head("", this.headWidth), ...heads);
    this.places.clear();
    const rows = Array.from({ length: shownDown }, (_, offset) => {
      const start = (top + offset) * across;
      const label = element("th", "", this.sheet.label(start));
      return element("tr", "", label, ...columns.map((column) => this.cell(start + column)));
    });
    this.grid.replaceChildren(heading, ...rows);
  }

  private cell(place: number): HTMLElement {
    const [own, index] = this.seriesAndIndex(place);
    const value = own?.numbers.values[index];
    if (own === undefined || value === undefined) {
      return element("td");
    }
    const cell = element("td", "", own.numbers.brief(value));
    cell.classList.toggle("wrong", own.wrong.has(index));
    cell.classList.toggle("odd", !isFinite(value));
    cell.classList.toggle("chosen", place === this.chosen);
    cell.title = `${elementName([], index, own.name)} = ${exact(value)}`;
    cell.addEventListener("click", () => this.choose(place));
    this.places.set(cell, place);
    return cell;
  }
}
