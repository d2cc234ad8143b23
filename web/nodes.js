// A call tree as linked nodes. Stacks may be very deep, so nothing here or elsewhere recurses.
import { placed } from "./format.js";

/** @import {TreeFrame, TreeReport, Subtree, Spread} from "./types.js" */

/**
 * @typedef {object} TreeNode
 * @property {string} id
 * @property {TreeFrame} frame
 * @property {TreeNode | null} parent
 * @property {TreeNode[]} children
 * @property {number} depth
 * @property {number} value
 * @property {number} self
 * @property {number} weight  its width
 * @property {number} start  the weight to its left, or in a timeline the time before it
 * @property {number} [more]  how many children are not loaded
 * @property {number} [before]
 * @property {number} [score]  its change or its imbalance, from -100 to 100
 * @property {boolean} [estimated]
 * @property {boolean} [isInWait]  some ancestor waits
 * @property {boolean} [folded]
 * @property {string | null} [className]  of the object that a method ran on
 * @property {Spread} [spread]
 * @property {Record<string, number>} [states]
 */

/** @type {TreeFrame} */
const WHOLE_RUN = { id: "", name: "all", place: "", file: "", module: "", self: 0, shade: 0 };

/** The root comes first, and parents before their children. @param {Subtree} subtree */
export function nodesOfSubtree(subtree) {
  /** @type {TreeNode[]} */
  const nodes = [];
  for (const given of subtree.nodes) {
    const parent = nodes[given.parent ?? -1] ?? null;
    const previous = parent?.children.at(-1);
    const node = {
      id: given.id,
      value: given.value,
      self: given.self,
      before: given.before,
      score: given.score,
      more: given.more,
      estimated: given.estimated,
      spread: given.spread,
      states: given.states,
      frame: subtree.frames[given.frame ?? -1] ?? WHOLE_RUN,
      isInWait: parent?.isInWait || parent?.frame.waits,
      parent,
      children: [],
      depth: parent ? parent.depth + 1 : 0,
      weight: given.weight ?? given.value,
      start: previous ? previous.start + previous.weight : (parent?.start ?? 0),
    };
    parent?.children.push(node);
    nodes.push(node);
  }
  return nodes;
}

/** The rows of the tree report have no ids, so they are made from the paths. @param {TreeReport} report */
export function nodesOfReport(report) {
  /** @type {TreeNode[]} */
  const nodes = [];
  for (const given of report.nodes) {
    const parent = nodes[given.parent ?? -1] ?? null;
    const { min, max, min_rank, max_rank } = given;
    let hash = 0;
    for (const letter of `${parent?.id} ${given.name} ${given.file} ${given.line} ${given.start}`)
      hash = (hash * 31 + letter.charCodeAt(0)) % 2 ** 47;
    const node = {
      id: hash.toString(16),
      frame: { ...WHOLE_RUN, ...placed(given), id: given.id ?? "" },
      className: given.class,
      parent,
      children: [],
      depth: parent ? parent.depth + 1 : 0,
      value: given.inclusive,
      self: given.self,
      weight: given.inclusive,
      start: given.start ?? 0,
      more: given.other_children,
      estimated: given.estimated,
      folded: given.folded,
      spread: min === null ? undefined : { min, max, min_rank, max_rank, ranks: given.ranks ?? "" },
    };
    parent?.children.push(node);
    nodes.push(node);
  }
  return nodes;
}

/** From the root down to `node`. @param {TreeNode} node */
export function pathTo(node) {
  const path = [node];
  for (let at = node.parent; at; at = at.parent) path.push(at);
  return path.reverse();
}

/** The node of another tree that has the same path. @param {TreeNode} node @param {TreeNode[]} others */
export function counterpart(node, others) {
  /** @type {TreeNode | undefined} */
  let found = others[0];
  for (const step of pathTo(node).slice(1))
    found = found?.children.find((child) => child.frame.id === step.frame.id);
  return found ?? others.find((other) => other.id === node.id);
}
