// The flame graph, with its controls and the details of the selected box.
import { amend, searchOf } from "./router.js";
import { button, checkbox, emptyState, fill, h, menu, searchBox, swatch } from "./dom.js";
import { FlameCanvas } from "./flame_canvas.js";
import { finderOf, percent } from "./format.js";
import { WHY_ESTIMATED, nodeDetails, nodeFigures, pruningNote } from "./node_details.js";
import { counterpart, nodesOfSubtree } from "./nodes.js";
import { byModule, byScore } from "./palette.js";

/** @import {Parameters, Scene, Subtree} from "./types.js" */
/** @import {TreeNode} from "./nodes.js" */

const PREVIEW_DELAY_MS = 80;

export class FlameView {
  /** @type {Subtree | null} */
  #subtree = null;
  /** @type {TreeNode[]} */
  #nodes = [];
  /** @type {string[]} those of the whole tree in the usual metric, so that colours keep their meaning */
  #modules = [];
  #subject = "";
  /** @type {string | null} */
  #zoom = null;
  #metric = "";
  #previewTimer = 0;
  #search = searchBox("Search", (search) => amend({ search }, true));
  #inverted = checkbox(
    "Inverted",
    (inverted) => amend({ inverted, zoom: null }),
    "Join stacks from their innermost frames",
  );
  #colours = menu("Colour", (colour) => amend({ colour }));
  #reset = button("Reset zoom", () => amend({ zoom: null }), "Escape");
  #matched = h("span", { class: "status", role: "status" });
  #legend = h("div", "legend");
  #details = h("div", { class: "details", "aria-live": "polite" });
  #nothing = emptyState("Nothing to draw", "No stack has a value in this metric.");
  #canvas = new FlameCanvas({
    zoom: (node) => amend({ zoom: node.parent && node.id }),
    select: () => this.#showDetails(),
    describe: (node) => [node.frame.place, ...this.#figures(node)],
  });
  #toolbar = h(
    "div",
    "toolbar",
    this.#search.element,
    this.#matched,
    h("span", "gap"),
    this.#reset,
    this.#inverted.element,
    this.#colours.element,
  );
  element = h(
    "div",
    "pane",
    this.#toolbar,
    this.#legend,
    this.#nothing,
    this.#canvas.element,
    this.#details,
  );

  constructor() {
    this.#nothing.hidden = true;
    this.#search.element.addEventListener("keydown", ({ key }) => {
      if (key === "Enter") amend({ find: true }, true);
    });
  }

  /** @param {Scene} scene */
  async show(scene) {
    clearTimeout(this.#previewTimer);
    const { query } = scene;
    const zoom = query.get("zoom") ?? "";
    const search = searchOf(query);
    const about = { split: scene.split, base: scene.source.isLive && query.get("base") };
    if (query.has("find")) return this.#zoomToMatch(scene, about);
    const inverted = query.has("inverted");
    const subject = JSON.stringify([scene.metric, about, inverted]);
    this.#metric = scene.metric;
    this.#search.set(search);
    this.#inverted.input.checked = inverted;
    this.#reset.disabled = !zoom;
    const finds = finderOf(search);
    this.#canvas.matches = search ? (node) => Boolean(node.parent) && finds(node.frame) : null;

    // What is loaded shows first only if the detail is late, since drawing it delays the detail.
    const known = subject === this.#subject && zoom && this.#nodes.find((node) => node.id === zoom);
    if (known)
      this.#previewTimer = setTimeout(() => this.#focusOn(known, zoom), PREVIEW_DELAY_MS);
    const subtree = await scene.ask("tree", { ...about, inverted, id: zoom });
    clearTimeout(this.#previewTimer);
    if (!this.#modules.length) {
      const usual = scene.summary.info.metrics.find((metric) => metric.default);
      const metric = usual ? `${usual.name}:${usual.unit}` : scene.metric;
      this.#modules = (await scene.ask("tree", { metric })).modules;
    }
    this.#take(subtree, subject);
    this.#paint(scene, subtree, Boolean(about.base));
    const focus = this.#nodes.find((node) => node.id === zoom) ?? this.#nodes[subtree.focus];
    this.#focusOn(focus, zoom);

    const found = search && (await scene.ask("search", { ...about, search }));
    const share =
      found &&
      `${found.partial ? "at least " : ""}${percent(found.matched, this.#nodes[0].weight)} of all matched`;
    fill(this.#matched, found && !found.matched && !found.partial ? "No match" : share);
  }

  /** To the largest box of a function or a search, if there is one. @param {Scene} scene @param {Parameters} about */
  async #zoomToMatch({ ask, query }, about) {
    const search = searchOf(query);
    const id = query.get("function");
    let zoom;
    if (search && query.has("inverted")) {
      const finds = finderOf(search);
      const nodes = nodesOfSubtree(await ask("tree", { ...about, inverted: true }));
      zoom = nodes.find((node) => node.parent && finds(node.frame))?.id; // the heaviest come first
    } else if (search) {
      zoom = (await ask("search", { ...about, search, id })).heaviest;
    }
    amend({ find: null, function: null }, true);
    if (zoom) amend({ zoom }, Boolean(id));
  }

  /** @param {Subtree} subtree @param {string} subject */
  #take(subtree, subject) {
    if (subtree === this.#subtree) return;
    const { selected } = this.#canvas;
    this.#subtree = subtree;
    this.#nodes = nodesOfSubtree(subtree);
    this.#canvas.selected =
      (selected && subject === this.#subject && counterpart(selected, this.#nodes)) || null;
    // Rows move when ancestors are skipped, so the focus has to be found again.
    if (subject !== this.#subject || subtree.skipped !== this.#canvas.skipped) this.#zoom = null;
    this.#canvas.skipped = subtree.skipped;
    this.#subject = subject;
    this.#nothing.hidden = this.#nodes[0].weight > 0;
    this.#canvas.element.hidden = !this.#nothing.hidden;
  }

  /** @param {Scene} scene @param {Subtree} subtree @param {boolean} compares */
  #paint(scene, subtree, compares) {
    const names = compares
      ? ["difference", "module"]
      : subtree.population > 1
        ? ["module", "imbalance"]
        : ["module"];
    const chosen = names.find((name) => name === scene.query.get("colour")) ?? names[0];
    this.#colours.set(
      names.map((name) => [name, `by ${name}`]),
      chosen,
    );
    const palette = chosen === "module" ? byModule(this.#modules) : byScore(subtree, !compares);
    this.#canvas.colour = palette.colour;
    fill(
      this.#legend,
      ...palette.legend.map(([colour, label]) => swatch(colour, label)),
      subtree.estimated &&
        h(
          "span",
          { class: "swatch", title: WHY_ESTIMATED },
          h("i", "hatched"),
          "estimated: pstats has no call paths",
        ),
      subtree.per_rank && "values are the mean of one rank",
      h("span", "gap"),
      !scene.source.isLive && pruningNote(subtree, scene.query.has("inverted")),
    );
  }

  /** @param {TreeNode} focus @param {string} zoom */
  #focusOn(focus, zoom) {
    const canvas = this.#canvas;
    const hasMoved = zoom !== this.#zoom;
    this.#zoom = zoom;
    canvas.focus = focus;
    if (hasMoved || !canvas.selected) canvas.selected = focus;
    this.#showDetails();
    canvas.draw();
    if (hasMoved) canvas.lift(focus);
  }

  /** @param {TreeNode} node */
  #figures(node) {
    const pairs = this.#subtree ? nodeFigures(node, this.#subtree, this.#inverted.input.checked) : [];
    return pairs.filter(([name]) => !/^(Min|Ranks)\b/.test(name)).map((pair) => pair.join(": "));
  }

  #showDetails() {
    const { selected } = this.#canvas;
    if (selected && this.#subtree)
      fill(
        this.#details,
        ...nodeDetails(selected, this.#subtree, this.#inverted.input.checked, this.#metric),
      );
  }
}
