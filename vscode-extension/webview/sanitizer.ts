/** What a check for races found, and what it counted. */

import type { Counts, Finding, Location, SiteCounts, Writes } from "../src/protocol";
import { counted } from "../src/text";
import { findingButton } from "./debugging";
import { type Child, element, link } from "./dom";

/** Makes the link to a token. */
export type Linker = (location: Location) => HTMLElement;

const MOST_SITES = 12;

export function findingsSection(findings: Finding[], place: Linker): HTMLElement {
  if (findings.length === 0) {
    return element("div", "verdict passed", element("strong", "", "no races found"), "on the sample data");
  }
  const boxes = findings.map(({ code, message, uri, range, label, related, help }, index) => {
    const marks = [{ uri, range, message: label }, ...related].flatMap((mark) => [
      element("dt", "", place(mark)),
      element("dd", "", ...prose(mark.message)),
    ]);
    return element(
      "div",
      "verdict failed finding",
      element("strong", "", code),
      findingButton(code, index),
      element("p", "", ...prose(message)),
      element("dl", "marks", ...marks),
      help !== "" && element("p", "", element("span", "quiet", "help: "), ...prose(help)),
    );
  });
  return element("div", "", ...boxes);
}

/** A message quotes source between backticks. If a name has one of its own, they cannot be paired, and all stay. */
export function prose(message: string): Child[] {
  const parts = message.split("`");
  const isPaired = parts.length % 2 === 1 && !message.includes("``");
  return isPaired ? parts.map((part, index) => (index % 2 ? element("code", "", part) : part)) : [message];
}

export function countsSections({ arrays, sites }: Counts, place: Linker): Child[] {
  const rows = Object.entries(arrays).flatMap(([name, { space, loads, stores, atomics, writes, fieldWrites }]) => [
    [name, space, ...[loads, stores, atomics].map(figure), fieldWrites ? "" : written(writes)],
    ...Object.entries(fieldWrites ?? {}).map(([field, own]) => [
      element("span", "field", `.${field}`),
      "",
      "",
      "",
      "",
      written(own),
    ]),
  ]);
  const headings = ["array", "space", "loads", "stores", "atomics", "elements written"];
  return [
    rows.length > 0 && section("Arrays", "over all threads", table("<<>>><", headings, rows)),
    sites.length > 0 && section("Accesses", "as modelled for a GPU", accesses(sites, place)),
  ];
}

function written(writes: Writes | null): string {
  const { never = 0, once = 0, moreThanOnce = 0 } = writes ?? {};
  return Object.entries({ never, once, "more than once": moreThanOnce })
    .flatMap(([how, number]) => (number ? [`${figure(number)} ${how}`] : []))
    .join(", ");
}

/** At first only those that waste the most, in the order of the source. */
function accesses(sites: SiteCounts[], place: Linker): HTMLElement {
  const waste = (site: SiteCounts) => site.transactions - site.fewestTransactions;
  const worst = [...sites].sort((a, b) => waste(b) - waste(a) || b.transactions - a.transactions);
  const draw = (shown: SiteCounts[]) =>
    table(
      "<<<><",
      ["place", "word", "array", "requests", "each takes"],
      shown
        .sort((a, b) => a.line - b.line || a.column - b.column)
        .map((site) => [place(site), wordOf(site, place), site.arrays.join("|"), figure(site.requests), cost(site)]),
    );
  const node = element("div", "", draw(worst.slice(0, MOST_SITES)));
  if (sites.length > MOST_SITES) {
    const more = `Show ${figure(sites.length - MOST_SITES)} more`;
    node.append(link(more, () => node.replaceChildren(draw(worst))));
  }
  return node;
}

/** A word of an included file is followed by the kernel's own call that leads to it. */
function wordOf({ file, word, trace }: SiteCounts, place: Linker): Child {
  const [access, call] = [trace[0], trace.find((frame) => frame.file === file)];
  return access && call && access !== call ? element("span", "", `${access.word} in ${word} `, place(call)) : word;
}

function cost({ space, transactions, requests, efficiency, bankConflicts }: SiteCounts): HTMLElement {
  const brief = (number: number) => Number(number.toPrecision(3));
  const each = brief(transactions / requests);
  const conflicts = bankConflicts ? `${brief(1 / efficiency)}-way bank conflicts` : "no bank conflicts";
  const text =
    space === "global"
      ? `${counted(each, "sector")}: ${Math.round(100 * efficiency)}% coalesced`
      : `${each} ${each === 1 ? "pass" : "passes"}: ${conflicts}`;
  return element("span", efficiency < 1 ? "wasteful" : "", text);
}

function figure(number: number): string {
  return number.toLocaleString("en");
}

/** `alignments` has `<` or `>` for each column. */
function table(alignments: string, headings: string[], rows: Child[][]): HTMLElement {
  const row = (tag: "th" | "td", cells: Child[]) =>
    element("tr", "", ...cells.map((cell, column) => element(tag, alignments[column] === ">" ? "figure" : "", cell)));
  const body = [row("th", headings), ...rows.map((cells) => row("td", cells))];
  return element("div", "scroller", element("table", "counts", ...body));
}

function section(title: string, note: string, body: HTMLElement): HTMLElement {
  const summary = element("summary", "", element("span", "name", title), element("span", "quiet", note));
  return Object.assign(element("details", `output ${title.toLowerCase()}`, summary, body), { open: true });
}
