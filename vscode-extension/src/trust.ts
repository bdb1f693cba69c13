import * as vscode from "vscode";

/** False, with a notification that says why, in an untrusted workspace. */
export function mayRunKernels(): boolean {
  if (!vscode.workspace.isTrusted) {
    void explainTrust();
  }
  return vscode.workspace.isTrusted;
}

async function explainTrust(): Promise<void> {
  if (await vscode.window.showWarningMessage("Kernels do not run in an untrusted workspace.", "Manage Trust")) {
    await vscode.commands.executeCommand("workbench.trust.manage");
  }
}
