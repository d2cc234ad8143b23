// Memory: the plot over time, and beneath it what was allocated.
import { amend } from "./router.js";
import { button, emptyState, fill, h, menu } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { MemoryPlot } from "./memory_plot.js";
import { MemoryStats, MemoryTable } from "./memory_tables.js";
import { TreeView } from "./tree_view.js";

/** @import {Scene, Summary, View} from "./types.js" */

/** @param {Summary} summary */
const hasAllocations = (summary) =>
  summary.info.metrics.some((metric) => metric.name === "peak_bytes");
/** @param {Summary} summary */
const hasMemoryPlot = (summary) => summary.resident.length + summary.heap.length > 0;

export class MemoryView {
  #plot = new MemoryPlot();
  /** @type {[string, string, View][]} */
  #reports = [
    ["flame", "Flame graph", new FlameView()],
    ["table", "Table", new MemoryTable()],
    ["tree", "Tree", new TreeView()],
    ["stats", "Stats", new MemoryStats()],
  ];
  #tabs = this.#reports.map(([report, title]) =>
    button(title, () => amend({ report, sort: null })),
  );
  #moment = menu("Memory", (leaks) => amend({ leaks, zoom: null }));
  #note = h("span", "status");
  #toolbar = h(
    "div",
    "toolbar",
    h("div", "segments", ...this.#tabs),
    this.#moment.element,
    h("span", "gap"),
    this.#note,
  );
  #allocations = h(
    "div",
    "pane allocations",
    this.#toolbar,
    ...this.#reports.map(([, , view]) => view.element),
  );
  #none = emptyState("No memory data", "Record the job with memray, or with vmprof --mem.");
  element = h("div", "pane memory", this.#none, this.#plot.element, this.#allocations);

  /** @param {Scene} scene */
  async show(scene) {
    const { query, summary } = scene;
    const [plots, allocates] = [hasMemoryPlot(summary), hasAllocations(summary)];
    this.#none.hidden = plots || allocates;
    this.#plot.element.hidden = !plots;
    this.#plot.element.classList.toggle("alone", !allocates);
    this.#allocations.hidden = !allocates;
    const chosen = Math.max(
      this.#reports.findIndex(([report]) => report === query.get("report")),
      0,
    );
    this.#reports.forEach(([, , view], i) => {
      view.element.hidden = i !== chosen;
      this.#tabs[i].ariaPressed = String(i === chosen);
    });
    this.#moment.set(
      [
        ["", "at the peak"],
        ["1", "leaked"],
      ],
      query.has("leaks") ? "1" : "",
    );
    fill(
      this.#note,
      !summary.threads && "To split threads, read the captures with --split-threads.",
    );
    const metric = `${query.has("leaks") ? "leaked" : "peak"}_bytes:bytes`;
    /** @type {Scene} */
    const inBytes = {
      ...scene,
      metric,
      ask: (topic, parameters) => scene.ask(topic, { metric, ...parameters }),
    };
    await Promise.all([
      plots && this.#plot.show(scene),
      allocates && this.#reports[chosen][2].show(inBytes),
    ]);
  }
}
