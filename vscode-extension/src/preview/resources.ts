/** What a preview's code needs of the GPU, as short notes with their details. */

import type { Occupancy, PtxResult } from "../protocol";
import { counted } from "../text";

export interface Note {
  title: string;
  tooltip?: string;
}

export function resources(result: PtxResult): Note[] {
  const { registers, sharedBytes = 0, localBytes = 0, spillStoreBytes = 0, spillLoadBytes = 0, occupancy } = result;
  const notes = [
    registers === undefined
      ? { title: "registers need ptxas", tooltip: result.whyNoRegisters }
      : { title: counted(registers, "register"), tooltip: "For each thread." },
    spillStoreBytes > 0 && {
      title: `${counted(spillStoreBytes, "byte")} spilled`,
      tooltip: `The spills store ${counted(spillStoreBytes, "byte")} and load ${counted(spillLoadBytes, "byte")}.`,
    },
    result.wgmmaWarnings !== undefined && { title: "wgmma slowed", tooltip: result.wgmmaWarnings.join("\n") },
    localBytes > 0 && {
      title: `${counted(localBytes, "byte")} local`,
      tooltip: "For each thread: its spills, and the private arrays that are not in registers.",
    },
    { title: `${counted(sharedBytes, "byte")} shared`, tooltip: "For each block." },
    occupancy
      ? occupancyNote(occupancy, registers === undefined)
      : { title: "occupancy needs a block", tooltip: result.whyNoOccupancy },
  ];
  return notes.filter((note) => note !== false);
}

function occupancyNote(occupancy: Occupancy, isUpperBound: boolean): Note {
  const { block, blocks, warps, mostWarps, limitedBy, blocksAllowedBy } = occupancy;
  const percent = Math.round((100 * warps) / mostWarps);
  const allowed = Object.entries(blocksAllowedBy).map(([resource, most]) => `${resource}: ${most}`);
  return {
    title: `${isUpperBound ? "at most " : ""}${percent}% occupancy, limited by ${limitedBy.join(" and ")}`,
    tooltip:
      `A multiprocessor holds ${counted(blocks, "block")} of ${block.join("x")}, with ${warps} of its ${mostWarps} warps. ` +
      `The most blocks by each limit are ${allowed.join(", ")}.`,
  };
}
