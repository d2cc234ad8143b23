// The colours of a flame graph. Scales run from blue to orange, which all readers tell apart.
import { blend, ink } from "./canvas.js";

/** @import {TreeNode} from "./nodes.js" */
/** @import {Sketch} from "./types.js" */
/** @typedef {{colour: (node: TreeNode) => string, legend: [string, string][]}} Palette */

const MODULE_COLOURS = 7; // as in page.css

/** @param {string} text */
function shadeOf(text) {
  let hash = 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 16777619);
  return (hash >>> 8) / 2 ** 24;
}

/** The modules that cover the most get a colour each. @param {Sketch} sketch */
export function largestModules({ nodes, frames }) {
  /** @type {Map<string, number>} */
  const areas = new Map();
  for (const { frame, value } of nodes) {
    const module = frames[frame ?? -1]?.module;
    if (module) areas.set(module, (areas.get(module) ?? 0) + value);
  }
  return [...areas]
    .sort((a, b) => b[1] - a[1])
    .slice(0, MODULE_COLOURS)
    .map(([name]) => name);
}

/** @param {string[]} modules @returns {Palette} */
export function byModule(modules) {
  const colours = Array.from({ length: MODULE_COLOURS }, (_, i) => ink(`module${i}`));
  const [other, paper] = [ink("neutral"), ink("paper")];
  /** @type {[string, string][]} */
  const legend = modules.map((name, i) => [colours[i], name]);
  return {
    legend: modules.length ? [...legend, [other, "other"]] : [],
    colour({ frame, parent }) {
      const shade = shadeOf(frame.name);
      // Bare names would leave the picture grey.
      const index = modules.length
        ? modules.indexOf(frame.module)
        : Math.floor(shade * MODULE_COLOURS);
      return parent ? blend(colours[index] ?? other, paper, shade * 0.22) : other;
    },
  };
}

/** @param {number} ranks @returns {Palette} */
export function byImbalance(ranks) {
  const [even, warm, waiting, unknown] = ["even", "warm", "cool", "neutral"].map(ink);
  const heat = (/** @type {number} */ excess) =>
    blend(even, warm, Math.log2(1 + Math.max(excess, 0)));
  return {
    legend: [
      [heat(0), "balanced"],
      [heat(0.25), "highest rank 25% above the mean"],
      [heat(1), "100% or more"],
      [waiting, "waiting"],
      [unknown, "not known"],
    ],
    colour({ frame, spread, value }) {
      if (frame.waits) return waiting;
      if (spread) return heat((spread.max * ranks) / value - 1);
      // Against all its time, so that a wide box does not glow for a tiny, noisy self value.
      return frame.spread
        ? heat((frame.spread.max * ranks - frame.self) / frame.cumulative)
        : unknown;
    },
  };
}

/** @returns {Palette} */
export function byDifference() {
  const [even, warm, cool] = ["even", "warm", "cool"].map(ink);
  /** @type {(before: number, after: number) => string} */
  const change = (before, after) =>
    blend(
      even,
      after > before ? warm : cool,
      (1.5 * Math.abs(after - before)) / Math.max(before, after),
    );
  return {
    legend: [
      [change(1, 0), "gone or far less"],
      [change(4, 3), "shrank"],
      [even, "unchanged"],
      [change(3, 4), "grew"],
      [change(0, 1), "new or far more"],
    ],
    colour: (node) => change(node.before ?? 0, node.value),
  };
}
