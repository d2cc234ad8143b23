// The call tree as rows that open and close. Branches that were left out load when they open.
import { amend, navigate, searchOf, viewAddress } from "./router.js";
import { highestRank, shareColumn } from "./columns.js";
import { checkbox, fill, frameLabel, h, link, menu, searchBox } from "./dom.js";
import { count, formatOf, plural, seconds } from "./format.js";
import { WHY_ESTIMATED, pruningNote } from "./node_details.js";
import { nodesOfReport, nodesOfSubtree } from "./nodes.js";
import { Table, numberColumn } from "./table.js";
import { TreeSearch } from "./tree_search.js";

/** @import {Head, Scene} from "./types.js" */
/** @import {TreeNode} from "./nodes.js" */

/**
 * A node, or with `rest` those of its children that are not shown.
 * @typedef {{node: TreeNode, level: number, hidden: number,
 *   rest?: {count: number, value: number, hasFolded: boolean, isLeftOut: boolean}}} Branch
 */

const OPEN_SHARE = 0.05; // of the whole: heavier nodes start open
const OPEN_LEVELS = 60;
const SHOWN_SHARE = 0.01; // of the parent: lighter nodes wait for "show all"
const OUTLINE_ROWS = 5000;
const MOST_INDENT = 40;
const LEAST_LABEL_WIDTH = 380;

export class TreeView {
  /** @type {Map<string, boolean>} whether the nodes that the reader has toggled are open */
  #toggled = new Map();
  /** @type {Set<string>} the nodes whose small children were asked for */
  #expandedRest = new Set();
  /** @type {WeakSet<TreeNode>} */
  #loaded = new WeakSet();
  /** @type {{scene: Scene, head: Head, root: TreeNode, canLoad: boolean, isTimeline: boolean} | null} */
  #shown = null;
  /** A listing that had to wait for a branch gives way to a later one. */
  #turn = 0;
  #search = new TreeSearch("");
  #searchBox = searchBox("Search", (search) => amend({ search }, true));
  #matched = h("span", { class: "status", role: "status" });
  #all = checkbox(
    "Show all",
    (all) => amend({ all }),
    "Small calls too, and the frames that pyinstrument hides",
  );
  #order = menu("Order", (timeline) => amend({ timeline }));
  #note = h("span", "status");
  #links = h("p", "links foot", "Select a call for its links to the flame graph and the functions.");
  #outlineRows = OUTLINE_ROWS;
  /** @type {Table<Branch>} */
  #table = new Table("Call tree", {
    key: ({ node, rest }) => (rest ? `${node.id} rest` : node.id),
    open: (branch) =>
      branch.rest || this.#canOpen(branch)
        ? this.#toggle(branch, !this.#isOpen(branch))
        : branch.node.frame.id && navigate(this.#addressOf(branch.node)),
    select: (branch) => this.#offerLinks(branch.node),
    attributes: (branch) => ({
      ...(!branch.rest && this.#search.finds(branch.node) && { class: "row match" }),
      "aria-level": String(branch.level + 1),
      ...(this.#canOpen(branch) && { "aria-expanded": String(this.#isOpen(branch)) }),
    }),
    keys: {
      ArrowRight: (branch) => this.#toggle(branch, true),
      ArrowLeft: (branch) => this.#leave(branch),
    },
  });
  element = h(
    "div",
    "pane",
    h(
      "div",
      "toolbar",
      this.#searchBox.element,
      this.#matched,
      this.#all.element,
      this.#order.element,
      h("span", "gap"),
      this.#note,
    ),
    this.#table.element,
    this.#links,
  );

  /** @param {Scene} scene */
  async show(scene) {
    const { query, summary } = scene;
    const showsAll = query.has("all");
    const rank = summary.timeline.find((number) => String(number) === query.get("timeline"));
    const isTimeline = rank !== undefined;
    /** @type {[string, string][]} */
    const timelines = summary.timeline.map((number) => [
      String(number),
      `timeline of rank ${number}`,
    ]);
    this.#order.set([["", "heaviest first"], ...timelines], String(rank ?? ""));
    this.#all.input.checked = showsAll;
    const hint =
      summary.session && !timelines.length
        ? "For a rank's timeline, read the dumps with --timeline. "
        : "";
    this.#searchBox.set(searchOf(query));
    let nodes;
    if (isTimeline || (summary.session && !showsAll)) {
      const report = await scene.ask("outline", {
        limit: this.#outlineRows,
        ...(isTimeline && { rank, "show-all": showsAll, metric: null, from: null, to: null }),
      });
      nodes = nodesOfReport(report);
      this.#shown = {
        scene,
        head: { ...report, population: report.ranks },
        root: nodes[0],
        canLoad: false,
        isTimeline,
      };
      fill(
        this.#note,
        hint,
        isTimeline && scene.isWindow && "This order is of the whole run. ",
        nodes.some((node) => node.more) && `These are the ${count(nodes.length)} heaviest calls.`,
      );
    } else {
      const subtree = await scene.ask("tree", { split: scene.split });
      nodes = nodesOfSubtree(subtree);
      this.#shown = {
        scene,
        head: subtree,
        root: nodes[0],
        canLoad: scene.source.isLive,
        isTimeline,
      };
      const estimate = h(
        "span",
        { title: WHY_ESTIMATED },
        "~ is estimated: pstats has no call paths. ",
      );
      const pruned = !scene.source.isLive && pruningNote(subtree, false);
      fill(this.#note, hint, subtree.estimated && estimate, pruned);
    }
    await this.#listMatches(new TreeSearch(searchOf(query)), nodes, this.#shown.canLoad ? scene : null);
  }

  /** @param {TreeSearch} search @param {TreeNode[]} nodes @param {Scene | null} scene */
  async #listMatches(search, nodes, scene) {
    await search.look(nodes, scene);
    const isNew = search.text !== this.#search.text;
    this.#search = search;
    if (isNew) for (const id of search.leads.keys()) this.#toggled.delete(id);
    fill(this.#matched, search.status);
    await this.#list();
    const first = this.#table.rows.findIndex(({ node }) => search.finds(node));
    if (isNew && first >= 0) this.#table.moveTo(first);
  }

  /** In the tree's own metric, which under Memory is not that of the URL. @param {TreeNode} node */
  #addressOf({ frame }) {
    return viewAddress("functions", { function: frame.id, metric: this.#shown?.scene.metric });
  }

  /** @param {TreeNode} node */
  #offerLinks(node) {
    const { id, name } = node.frame;
    const metric = this.#shown?.scene.metric;
    const split = this.#shown?.scene.split;
    // An outline's nodes are not those of the flame graph, which then finds the function.
    const box = node.folded === undefined ? { zoom: node.id } : { search: name, function: id, find: true };
    fill(
      this.#links,
      h("b", "", name),
      link(viewAddress("flame", { ...(id && box), metric, split }), "In the flame graph"),
      id && link(this.#addressOf(node), "Callers, callees and lines"),
    );
  }

  /** @param {Branch} branch */
  #canOpen({ node, rest }) {
    return !rest && Boolean(node.children.length || node.more);
  }

  /** @param {Branch} branch */
  #isOpen(branch) {
    const { node, level } = branch;
    const startsOpen = this.#search.onPath.size
      ? this.#search.leads.has(node.id)
      : level < OPEN_LEVELS && node.weight >= OPEN_SHARE * (this.#shown?.root.weight ?? 0);
    return this.#canOpen(branch) && (this.#toggled.get(node.id) ?? startsOpen);
  }

  /** @param {Branch} branch @param {boolean} opens */
  #toggle({ node, rest }, opens) {
    if (rest?.isLeftOut && this.#shown?.scene.source.isLive) {
      this.#outlineRows *= 4;
      this.#expandedRest.add(node.id);
      return dispatchEvent(new PopStateEvent("popstate"));
    }
    if (rest) this.#expandedRest.add(node.id);
    else this.#toggled.set(node.id, opens);
    this.#list().catch(() => dispatchEvent(new PopStateEvent("popstate"))); // the app says why
  }

  /** @param {Branch} branch */
  #leave(branch) {
    const { rows } = this.#table;
    let index = rows.indexOf(branch);
    if (this.#isOpen(branch)) return this.#toggle(branch, false);
    while (index > 0 && rows[index].level >= branch.level) index--;
    this.#table.moveTo(index);
  }

  /** Library frames that are folded give their place to their children. @param {Branch} branch */
  #beneath({ node, level }) {
    const showsAll = this.#all.input.checked || this.#expandedRest.has(node.id);
    const loaded = node.children.reduce((sum, child) => sum + child.value, 0);
    const rest = {
      hasFolded: false,
      isLeftOut: !this.#shown?.canLoad,
      count: node.more ?? 0,
      value: node.more ? Math.max(node.value - node.self - loaded, 0) : 0,
    };
    /** @type {Branch[]} */
    const branches = [];
    const waiting = node.children
      .map((child) => ({ node: child, level: level + 1, hidden: 0 }))
      .reverse();
    for (let next; (next = waiting.pop());) {
      const { node: child, hidden } = next;
      const mayHide = !showsAll && !this.#search.onPath.has(child.id);
      // In a timeline, the small calls are the steps of a loop.
      if (mayHide && !this.#shown?.isTimeline && child.weight < SHOWN_SHARE * node.weight) {
        rest.isLeftOut = false;
        rest.count++;
        rest.value += child.value;
      } else if (child.folded && mayHide) {
        rest.isLeftOut = false;
        rest.hasFolded = true;
        rest.count += Number(child.self > 0);
        rest.value += child.self;
        for (const inner of [...child.children].reverse())
          waiting.push({ node: inner, level: level + 1, hidden: hidden + 1 });
      } else {
        branches.push(next);
      }
    }
    return rest.count ? [...branches, { node, level: level + 1, hidden: 0, rest }] : branches;
  }

  async #list() {
    const shown = this.#shown;
    if (!shown) return;
    const turn = ++this.#turn;
    /** @type {Branch[]} */
    const rows = [];
    const waiting = [{ node: shown.root, level: 0, hidden: 0 }];
    for (let branch; (branch = waiting.pop());) {
      rows.push(branch);
      if (!this.#isOpen(branch)) continue;
      if (shown.canLoad) await this.#load(shown.scene, branch.node);
      for (const child of this.#beneath(branch).reverse()) waiting.push(child);
    }
    if (turn === this.#turn)
      this.#table.set({ columns: this.#columns(shown.head, shown.root, shown.isTimeline), rows });
  }

  /** @param {Scene} scene @param {TreeNode} node */
  async #load(scene, node) {
    const known = new Map(node.children.map((child) => [child.id, child]));
    const isWanted =
      this.#toggled.has(node.id) ||
      this.#expandedRest.has(node.id) ||
      [...(this.#search.leads.get(node.id) ?? [])].some((id) => !known.has(id));
    if (!node.more || !isWanted || this.#loaded.has(node)) return;
    const limit = node.children.length + node.more;
    const subtree = await scene.ask("tree", { id: node.id, limit, children: true, split: scene.split });
    const fuller = nodesOfSubtree(subtree)[subtree.focus];
    const children = fuller.children.map((child) => known.get(child.id) ?? child);
    if (fuller.id === node.id) Object.assign(node, { children, more: fuller.more });
    this.#loaded.add(node);
  }

  /** @param {Branch} branch */
  #label(branch) {
    const { node, level, hidden, rest } = branch;
    const arrow = h(
      "span",
      { class: "arrow", "aria-hidden": "true" },
      this.#canOpen(branch) && (this.#isOpen(branch) ? "▾" : "▸"),
    );
    const label = rest
      ? h(
          "span",
          "place",
          plural(rest.count, rest.hasFolded ? "library or smaller call" : "smaller call"),
          rest.isLeftOut && (this.#shown?.scene.source.isLive ? ", not loaded yet" : ", which this file left out"),
        )
      : frameLabel(node.frame);
    const badges = [
      !rest && node.className,
      hidden > 0 && `${plural(hidden, "library frame")} above`,
      level > MOST_INDENT && `level ${count(level)}`,
    ];
    const line = h(
      "span",
      "line",
      arrow,
      label,
      ...badges.map((text) => text && h("span", "badge", text)),
    );
    line.style.paddingLeft = `${Math.min(level, MOST_INDENT) * 12}px`;
    return line;
  }

  /** @param {Head} head @param {TreeNode} root @param {boolean} isTimeline @returns {import("./table.js").Listing<Branch>["columns"]} */
  #columns(head, root, isTimeline) {
    const format = formatOf(head.unit);
    const hasSpread =
      head.population > 1 && !isTimeline && Boolean(root.children[0]?.spread ?? root.spread);
    const own = (/** @type {Branch} */ { node, rest }) => (rest ? undefined : node);
    const total = shareColumn(
      "Total",
      (/** @type {Branch} */ { node, rest }) => (rest ?? node).value,
      head.unit,
      head.absolute_total ?? root.value,
    );
    /** @param {Branch} branch */
    function span({ node, rest }) {
      const bar = h("i");
      bar.style.left = `${(100 * (node.start - root.start)) / root.value}%`;
      bar.style.width = `${(100 * node.value) / root.value}%`;
      return !rest && h("span", "span", bar);
    }
    return [
      { title: "Function", least: LEAST_LABEL_WIDTH, cell: (branch) => this.#label(branch) },
      isTimeline && { title: "When", width: 280, cell: span },
      isTimeline && numberColumn("Start", (branch) => own(branch)?.start, seconds),
      {
        ...total,
        width: 184,
        cell: (branch) =>
          branch.rest?.value !== 0 && // too small for the digits of an answer
          h("span", "line end", branch.node.estimated && "~", total.cell(branch)),
      },
      {
        title: "Self",
        width: 96,
        cell: ({ node, rest }) =>
          !rest && `${node.estimated && node.self ? "~" : ""}${format(node.self)}`,
      },
      hasSpread && numberColumn("Min total", (branch) => own(branch)?.spread?.min, format),
      hasSpread && numberColumn("Max total", (branch) => own(branch)?.spread?.max, format),
      hasSpread &&
        numberColumn("On rank", (branch) => highestRank(own(branch)?.spread), String, 76),
      hasSpread && { title: "Ranks", width: 110, cell: (branch) => own(branch)?.spread?.ranks },
    ];
  }
}
