/** The page's link to the extension. */

import type { Request } from "../src/results/report";
import type { Choices } from "./output";

export const host = acquireVsCodeApi<[string, Choices][]>();

export function send(request: Request): void {
  host.postMessage(request);
}
