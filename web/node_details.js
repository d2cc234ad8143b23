// What is known of a call tree and of each of its nodes, in words.
import { viewAddress } from "./router.js";
import { figures, frameLabel, h, link } from "./dom.js";
import { count, formatOf, growth, percent, plural, searchFor, wholeOf } from "./format.js";

/** @import {Head, Subtree, Spread} from "./types.js" */
/** @import {TreeNode} from "./nodes.js" */

export const WHY_ESTIMATED =
  "pstats records each function's direct callers but no call paths, so a function's time is shared among its paths in proportion.";

/** What an offline file has of a tree, or nothing if it has all. @param {Subtree} subtree @param {boolean} isInverted */
export function pruningNote(subtree, isInverted) {
  if (!subtree.nodes.some((node) => node.more)) return "";
  const kept = `${count(subtree.nodes.length - 1)} heaviest nodes`;
  return isInverted
    ? `This file has the inverted tree's ${kept}.`
    : `This file has the call tree's ${kept} of ${count(subtree.all_nodes - 1)}.`;
}

/** @type {Record<string, string>} */
const STATE_NAMES = {
  jit: "JIT",
  native: "Native",
  "gc:minor": "Minor GC",
  "gc:major": "Major GC",
  tracing: "Tracing",
  blackhole: "Blackhole",
};

/** @param {Spread} spread @param {number} sum @param {Head} head @param {string} of @returns {[string, string][]} */
export function spreadFigures(spread, sum, head, of = "") {
  const format = formatOf(head.unit);
  const onRank = (/** @type {number} */ rank) =>
    spread.min === spread.max ? "" : ` (rank ${rank})`;
  return [
    [`Min${of}`, format(spread.min) + onRank(spread.min_rank)],
    [`Mean${of}`, format(sum / head.population)],
    [`Max${of}`, format(spread.max) + onRank(spread.max_rank)],
    ["Ranks", spread.ranks],
  ];
}

/** @param {TreeNode} node @param {Head} head @param {boolean} isInverted @returns {[string, string][]} */
export function nodeFigures(node, head, isInverted) {
  const format = formatOf(head.unit);
  const share = (/** @type {number} */ value) =>
    `${node.estimated ? "~" : ""}${format(value)} (${percent(value, wholeOf(head))})`;
  /** @type {[string, string][]} */
  const pairs = [["Total", share(node.value)]];
  if (!isInverted) pairs.push(["Self", share(node.self)]);
  if (node.before !== undefined)
    pairs.push(["Before", format(node.before)], ["Change", growth(node.before, node.value)]);
  if (node.spread) pairs.push(...spreadFigures(node.spread, node.value, head));
  else if (node.frame.spread)
    pairs.push(...spreadFigures(node.frame.spread, node.frame.self, head, " self, all paths"));
  const { samples, ...states } = node.states ?? {};
  for (const [state, part] of Object.entries(states))
    pairs.push([STATE_NAMES[state], percent(part, samples)]);
  return pairs;
}

/** @param {TreeNode} node @param {Head} head @param {boolean} isInverted @param {string} metric */
export function nodeDetails(node, head, isInverted, metric) {
  const address = viewAddress("functions", { function: node.frame.id, metric });
  const whole = `the sum of ${plural(head.ranks, "rank")}${head.upper_bound ? ", each at its own peak: an upper bound" : ""}`;
  return [
    h(
      "div",
      "line",
      frameLabel(node.parent ? node.frame : { name: "all", place: head.ranks > 1 ? whole : "" }),
      node.parent && link(address, "Callers, callees and lines"),
      node.parent && link(viewAddress("tree", { search: searchFor(node.frame), metric }), "In the call tree"),
    ),
    figures(nodeFigures(node, head, isInverted)),
    node.estimated && h("p", "note", `Estimated: ${WHY_ESTIMATED}`),
  ];
}
