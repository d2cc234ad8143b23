// Which nodes of a call tree a search finds, and the paths that lead to them.
import { count, finderOf, plural } from "./format.js";

/** @import {Scene} from "./types.js" */
/** @import {TreeNode} from "./nodes.js" */

export class TreeSearch {
  /** @type {Set<string>} the matches and their ancestors */
  onPath = new Set();
  /** @type {Map<string, Set<string>>} by node, its children among those */
  leads = new Map();
  status = "";

  /** @param {string} text */
  constructor(text) {
    const finds = finderOf(text);
    this.text = text;
    this.finds = (/** @type {TreeNode} */ { frame, className }) =>
      Boolean(text && frame.id) &&
      (finds(frame) || Boolean(className && finds({ ...frame, name: `${className}.${frame.name}` })));
  }

  /** @param {string} id @param {string} [parent] */
  #add(id, parent) {
    this.onPath.add(id);
    if (parent) this.leads.set(parent, (this.leads.get(parent) ?? new Set()).add(id));
  }

  /** A server also tells the way to the heaviest matches that are not loaded.
   * @param {TreeNode[]} nodes @param {Scene | null} scene */
  async look(nodes, scene) {
    if (!this.text) return;
    const matches = nodes.filter(this.finds);
    for (const match of matches)
      for (let node = /** @type {TreeNode | null} */ (match); node && !this.onPath.has(node.id); node = node.parent)
        this.#add(node.id, node.parent?.id);
    const answer = await scene?.ask("search", { search: this.text, split: scene.split, paths: true });
    const open = new Set(matches.map((node) => node.id));
    for (const path of answer?.paths ?? []) {
      open.add(path[0]);
      path.forEach((id, i) => this.#add(id, path[i + 1]));
    }
    const found = answer?.found ?? open.size;
    const isPartial = !answer && nodes.some((node) => node.more);
    this.status =
      (found ? plural(found, "matching call") : "No match") +
      (open.size < found ? `; ${count(open.size)} heavy ones are open` : "") +
      (isPartial ? " among those that were kept" : "");
  }
}
