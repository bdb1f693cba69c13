/** Words the failure of a program that should have run the language server. */

const MOST_CHARACTERS_SHOWN = 300;

/** As Node reports a process: `code` is its exit status, or the name of the error that kept it from starting. */
export interface Ending {
  code?: number | string | null;
  signal?: string | null;
  stderr?: string;
}

/** Completes a sentence that starts with the program's name. */
export function howItEnded({ code, signal, stderr = "" }: Ending): string {
  if (typeof code === "string") {
    // The file is known to exist, so what is missing is the interpreter that it names.
    return code === "ENOENT" ? "names an interpreter that does not exist" : `cannot be started (${code})`;
  }
  const how = signal ? `was ended by ${signal}` : `exited with status ${code ?? "unknown"}`;
  // A traceback ends with its cause.
  const lastLine = stderr.trim().split("\n").at(-1)?.slice(0, MOST_CHARACTERS_SHOWN);
  return lastLine ? `${how}: ${lastLine}` : how;
}
