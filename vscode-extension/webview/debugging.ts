/** The buttons that start the debugger. */

import type { Output, Report, Start } from "../src/results/report";
import { element, link } from "./dom";
import { send } from "./host";
import { exact } from "./numbers";
import { elementName } from "./sheets";
import type { Listener } from "./table";

const WHO_WROTE_THIS = "Who wrote this?";

function debugLink(text: string, title: string, start: Start): HTMLElement {
  return Object.assign(
    link(text, () => send({ type: "debug", start })),
    { title },
  );
}

function asAction(button: HTMLElement): HTMLElement {
  return Object.assign(button, { className: "action" });
}

export function writerButton(writer: string): HTMLElement {
  return debugLink(WHO_WROTE_THIS, `Debug the last store to ${writer}, on the CPU`, { writer });
}

/** A timeout has no word to stop at, and the debugger would run as long to look for one. */
export function findingButton(code: string, problem: number): HTMLElement {
  return asAction(
    code === "timeout"
      ? debugLink("Debug kernel", "Start the debugger, which can pause an endless loop", {})
      : debugLink("Debug this", "Stop at this word, in its thread, on the CPU", { problem }),
  );
}

/** Nothing for a failure that is not the running kernel's. */
export function faultButton({ failure }: Report): HTMLElement | undefined {
  const others = ["compile-error", "bad-argument", "no-gpu", "device", "tool", "crash"];
  return failure === undefined || others.includes(failure) ? undefined : findingButton(failure, 0);
}

/** The line above a table, which names the chosen value and offers to find its store. */
export function chosenValue({ name, shape, isWritten }: Output): Listener & { node: HTMLElement } {
  const hint = isWritten ? "Choose a value to see who wrote it." : "The kernel never writes this array.";
  const node = element("div", "caption row", element("span", "quiet", hint));
  node.ariaLive = "polite";
  return {
    node,
    onChoice(series, index) {
      const chosen = name + elementName(shape, index, series.name);
      node.replaceChildren(
        element("span", "value", `${chosen} = ${exact(series.numbers.values[index] ?? NaN)}`),
        isWritten ? asAction(writerButton(chosen)) : element("span", "quiet", hint),
      );
      node.scrollIntoView({ block: "nearest" });
    },
    onEnter: () => node.querySelector("button")?.click(),
  };
}
