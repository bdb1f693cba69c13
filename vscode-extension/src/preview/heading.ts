/** The lenses above a preview: what it shows, and what that costs. */

import * as vscode from "vscode";
import { withoutIcons } from "../text";
import type { Listing } from "./listing";
import { resources } from "./resources";

export const VARIANTS = {
  launched: { label: "As launched", detail: "The variant that a run launches on the sample data." },
  general: { label: "General code", detail: "The code that is right for any launch, as `warpforth compile` gives it." },
};

export function heading(preview: vscode.Uri, listing: Listing | undefined): vscode.CodeLens[] {
  const { result, trouble } = listing ?? {};
  const choice = (title: string, command: string, tooltip?: string): vscode.Command => ({
    title: `${title}$(chevron-down)`,
    command,
    tooltip,
    arguments: [preview],
  });
  const commands = [choice(result?.arch ?? "Choose the architecture", "warpforth.chooseArchitecture")];
  if (trouble !== undefined) {
    const title = `$(warning) ${result ? "Stale" : "No PTX yet"}: ${withoutIcons(trouble)}`;
    commands.push({ title, command: "workbench.actions.view.problems" });
  } else if (result?.variant) {
    const { variant, whyGeneral } = result;
    const notes = resources(result);
    if (whyGeneral !== undefined) {
      notes.push({ title: `The samples give no launch: ${withoutIcons(whyGeneral)}` });
    }
    commands.push(
      choice(VARIANTS[variant].label, "warpforth.chooseVariant", whyGeneral ?? VARIANTS[variant].detail),
      ...notes.map((note) => ({ ...note, command: "" })),
    );
  }
  return commands.map((command) => new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), command));
}
