/** For a notification, in which VS Code would make a link of `[text](target)`. */
export function inert(text: string): string {
  return text.replaceAll("](", "] (");
}

/** For a lens or a list, in which VS Code would make an icon of `$(name)`. */
export function withoutIcons(text: string): string {
  return text.replaceAll("$(", "\\$(");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

export function firstLine(text: string): string {
  return text.split("\n", 1)[0] ?? "";
}

export function counted(number: number, noun: string): string {
  return `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
}
