/** The lenses above a preview: what it shows, and what that costs. */

import * as vscode from "vscode";
import { counted, withoutIcons } from "../text";
import type { Listing } from "./listing";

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
    const { variant, whyGeneral, registers, sharedBytes = 0, localBytes } = result;
    const notes = [
      registers !== undefined && counted(registers, "register"),
      `${counted(sharedBytes, "byte")} shared`,
      Boolean(localBytes) && `${counted(localBytes ?? 0, "byte")} spilled`,
      whyGeneral !== undefined && `The samples give no launch: ${withoutIcons(whyGeneral)}`,
    ];
    commands.push(
      choice(VARIANTS[variant].label, "warpforth.chooseVariant", whyGeneral ?? VARIANTS[variant].detail),
      ...notes.filter((note) => note !== false).map((title) => ({ title, command: "" })),
    );
  }
  return commands.map((command) => new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), command));
}
