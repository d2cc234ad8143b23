// Turns the modules and scores of an answer (analysis/calltree/scores.h) into the theme's colours.
// Scales run from blue to orange, which all readers tell apart.
import { blend, ink } from "./canvas.js";

/** @import {TreeNode} from "./nodes.js" */
/** @import {Subtree} from "./types.js" */
/** @typedef {{colour: (node: TreeNode) => string, legend: [string, string][]}} Palette */

const MODULE_COLOURS = 9; // as in page.css and scores.h
const SHADES = 256;

/** @param {string[]} modules the largest first @returns {Palette} */
export function byModule(modules) {
  const colours = Array.from({ length: MODULE_COLOURS }, (_, i) => ink(`module${i}`));
  const [other, paper] = [ink("neutral"), ink("paper")];
  /** @type {[string, string][]} */
  const legend = modules.map((name, i) => [colours[i], name]);
  return {
    legend: modules.length ? [...legend, [other, "other"]] : [],
    colour({ frame: { module, shade }, parent }) {
      const index = modules.length ? modules.indexOf(module) : shade % MODULE_COLOURS;
      return parent ? blend(colours[index] ?? other, paper, (0.22 * shade) / SHADES) : other;
    },
  };
}

/** @param {Subtree} subtree @param {boolean} isImbalance or else a difference @returns {Palette} */
export function byScore({ scale }, isImbalance) {
  const [even, warm, cool, unknown] = ["even", "warm", "cool", "neutral"].map(ink);
  const colourOf = (/** @type {number} */ score) =>
    blend(even, score > 0 ? warm : cool, Math.abs(score) / 100);
  /** @type {[string, string][]} */
  const legend = scale.map(({ score, label }) => [colourOf(score), label]);
  if (isImbalance) legend.push([cool, "waiting"], [unknown, "not known"]);
  return {
    legend,
    colour({ frame, score, isInWait }) {
      if (isImbalance && (frame.waits || isInWait)) return cool;
      return score === undefined ? unknown : colourOf(score);
    },
  };
}
