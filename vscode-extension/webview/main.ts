/** The results panel's page. */

import "./main.css";
import type { Expectation, Location } from "../src/protocol";
import type { Report, Staleness, Update } from "../src/results/report";
import { counted } from "../src/text";
import { faultButton, writerButton } from "./debugging";
import { type Child, element, link, type View } from "./dom";
import { host, send } from "./host";
import { outputSection } from "./output";
import { countsSections, findingsSection, prose } from "./sanitizer";
import { elementName } from "./sheets";

const choices = new Map(host.getState());
const NOTICES: Record<Staleness, string> = {
  running: "Running. These are the results of an earlier run.",
  cancelled: "The last run did not finish. These are the results of an earlier one.",
  edited: "The source has changed since this run.",
  unknown: "The language server is not running, so these results may be out of date.",
};
const notice = element("div", "notice");
let sections: View[] = [];

function duration(seconds: number): string {
  const [scaled, unit] =
    seconds >= 1 ? [seconds, "s"] : seconds >= 1e-3 ? [seconds * 1e3, "ms"] : [seconds * 1e6, "µs"];
  return `${Number(scaled.toPrecision(3))} ${unit}`;
}

function facts({ device, deviceName, grid, block, seconds, counts }: Report): HTMLElement {
  const rows = {
    Device: device && (deviceName ? `${device} · ${deviceName}` : device),
    Launch: grid && block && `grid ${grid.join(" × ")} · block ${block.join(" × ")}`,
    // Under the sanitizer, the time says nothing about the kernel.
    Time: seconds !== null && !counts && duration(seconds),
    Barriers: counts && `${counts.barriers.toLocaleString("en")} passed`,
  };
  const known = Object.entries(rows).flatMap(([name, value]) =>
    value ? [element("dt", "", name), element("dd", "", value)] : [],
  );
  return element("dl", "facts", ...known);
}

function place({ uri, range }: Location, namesFile: boolean): HTMLElement {
  const { line, character } = range.start;
  const text = `${namesFile ? `${fileName(uri)}:` : ""}${line + 1}:${character + 1}`;
  const made = link(text, () => send({ type: "reveal", location: { uri, range } }));
  made.classList.add("place");
  return made;
}

function fileName(uri: string): string {
  const encoded = uri.split(/[/:]/).at(-1) ?? "";
  try {
    return decodeURIComponent(encoded);
  } catch {
    return encoded; // a file's name need not be UTF-8
  }
}

function links({ places = [] }: Report): HTMLElement[] {
  return places.map((mark) => Object.assign(place(mark, true), { title: mark.message }));
}

function verdict(report: Report, { passed, checked, wrong, differences, reasons = [] }: Expectation): HTMLElement {
  if (passed) {
    return element("div", "verdict passed", element("strong", "", "expect passed"), counted(checked, "value"));
  }
  const row = (tag: "th" | "td", ...cells: Child[]) =>
    element("tr", "", ...cells.map((cell) => element(tag, "", cell)));
  const rows = differences.map(({ name, index, field, expected, actual }) => {
    const shape = report.outputs.find((output) => output.name === name)?.shape ?? [];
    const wrongOne = name + elementName(shape, index, field);
    return row("td", wrongOne, String(expected), String(actual), writerButton(wrongOne));
  });
  return element(
    "div",
    "verdict failed",
    element("strong", "", "expect failed"),
    wrong > 0 && `${wrong.toLocaleString("en")} wrong of ${counted(checked, "value")}`,
    ...links(report),
    ...reasons.map((reason) => element("p", "", ...prose(reason))),
    wrong > 0 && element("table", "differences", row("th", "element", "expected", "actual", ""), ...rows),
  );
}

function failure(report: Report, error: string): HTMLElement {
  const title = report.failure === "compile-error" ? "The kernel has errors" : "The run failed";
  // The cause must wrap, and the excerpt below it must not.
  const [cause, ...excerpt] = error.split("\n");
  const details = [element("p", "", cause), excerpt.length > 0 && element("pre", "", excerpt.join("\n"))];
  const heading = [element("strong", "", title), ...links(report), faultButton(report)];
  return element("div", "verdict failed", ...heading, ...details);
}

function printout({ printed, printedIsCut }: Report): HTMLElement | undefined {
  if (!printed) {
    return undefined;
  }
  const lines = counted(printed.trimEnd().split("\n").length, "line");
  const note = element("span", "quiet", printedIsCut ? `first ${lines}` : lines);
  const summary = element("summary", "", element("span", "name", "Printed"), note);
  return Object.assign(element("details", "output printed", summary, element("pre", "", printed)), { open: true });
}

function show(report: Report): void {
  sections.forEach((section) => section.stop());
  sections = report.outputs.map((output) => {
    const key = JSON.stringify([report.key, output.name, output.shape]);
    const chosen = choices.get(key) ?? {};
    return outputSection(output, report, chosen, () => host.setState([...choices.set(key, chosen)]));
  });
  const { error, expect, findings = [], counts, note } = report;
  const linker = (location: Location) => place(location, location.uri !== report.uri);
  const outcome = error === undefined ? expect && verdict(report, expect) : failure(report, error);
  const page = element(
    "main",
    "",
    element("h1", "", report.kernel ?? report.file),
    facts(report),
    note !== undefined && element("div", "verdict noted", element("strong", "", "note"), note),
    counts && findingsSection(findings, linker),
    outcome,
    ...(counts ? countsSections(counts, linker) : []),
    printout(report),
    ...sections.map(({ node }) => node),
  );
  document.body.replaceChildren(notice, page);
}

window.addEventListener("message", ({ data: { report, staleness } }: MessageEvent<Update>) => {
  if (report) {
    show(report);
  }
  notice.textContent = staleness ? NOTICES[staleness] : "";
  document.documentElement.classList.toggle("stale", staleness !== undefined);
});
send({ type: "ready" });
