/** What the extension and the language server agree on. docs/language-server.md describes it. */

export type * from "./commandTypes";

export const LANGUAGE = "warpforth";

/** The server's notice that a file which a document includes has changed. */
export const INCLUDES_CHANGED = "$/warpforth/includesChanged";
