import { copyFile, readdir, readFile, rm, writeFile } from "node:fs/promises";
import { build } from "esbuild";

await rm("out", { recursive: true, force: true });
await copyFile("../LICENSE", "LICENSE");
const forNode = { bundle: true, platform: "node", target: "node20" };
const shipped = { bundle: true, minify: true, metafile: true };
const bundles = await Promise.all([
  build({ ...forNode, ...shipped, entryPoints: ["src/extension.ts"], outdir: "out", external: ["vscode"] }),
  build({ ...shipped, entryPoints: ["webview/main.ts"], outdir: "out/webview", target: "es2022" }),
]);
await build({ ...forNode, entryPoints: ["test/editor/*.test.ts"], outdir: "out/test", packages: "external" });

// The bundles hold other people's code, whose licences must go with it.
const inputs = bundles.flatMap(({ metafile }) => Object.keys(metafile.inputs));
const packages = new Set(inputs.flatMap((input) => input.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0] ?? []));
const notices = [];
for (const folder of [...packages].sort()) {
  const licence = (await readdir(folder)).find((name) => /^licen[cs]e/i.test(name));
  notices.push(`== ${folder.replace(/.*node_modules\//, "")} ==\n\n${await readFile(`${folder}/${licence}`, "utf8")}`);
}
await writeFile("out/third-party-notices.txt", notices.join("\n"));
