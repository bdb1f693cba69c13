export type Child = Node | string | false | null | undefined;

/** The only way that text enters the page, and so it is never markup. */
export function element<Tag extends keyof HTMLElementTagNameMap>(
  tag: Tag,
  className = "",
  ...children: Child[]
): HTMLElementTagNameMap[Tag] {
  const made = document.createElement(tag);
  made.className = className;
  made.append(
    ...children.filter((child): child is Node | string => typeof child === "string" || child instanceof Node),
  );
  return made;
}

export function link(text: string, onClick: () => void): HTMLElement {
  const button = element("button", "link", text);
  button.addEventListener("click", onClick);
  return button;
}

export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--vscode-${name}`).trim();
}

/** Something drawn, which holds resources until it is told to stop. */
export interface View {
  node: HTMLElement;
  stop(): void;
}

/** Calls `draw` once `node` has a size, and again when that or the theme changes. */
export function redrawing(node: HTMLElement, draw: () => void): () => void {
  const resizes = new ResizeObserver(draw);
  const themes = new MutationObserver(draw);
  resizes.observe(node);
  themes.observe(document.documentElement, { attributeFilter: ["style"] });
  return () => {
    resizes.disconnect();
    themes.disconnect();
  };
}
