// Memory: the plot over time, and beneath it what was allocated.
import { amend } from "./router.js";
import { button, emptyState, fill, h, menu } from "./dom.js";
import { FlameView } from "./flame_view.js";
import { MemoryPlot } from "./memory_plot.js";
import { MemoryStats, MemoryTable } from "./memory_tables.js";
import { TreeView } from "./tree_view.js";

/** @import {Scene, Summary, View} from "./types.js" */

/** @type {[string, string][]} memray's metrics; the second is chosen by "leaks" in the URL */
const MEMRAY_METRICS = [
  ["peak_bytes", "at the peak"],
  ["leaked_bytes", "leaked"],
];
/** @type {[string, string][]} those of a pprof heap profile, likewise */
const HEAP_METRICS = [
  ["inuse_space", "in use"],
  ["alloc_space", "ever allocated"],
];

/** @param {Summary} summary */
function memoryMetrics({ info }) {
  const has = (/** @type {string[]} */ [name]) => info.metrics.some((metric) => metric.name === name);
  return has(MEMRAY_METRICS[0]) ? MEMRAY_METRICS : HEAP_METRICS.filter(has);
}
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
  #none = emptyState("No memory data", "Record the job with profconcat's writers, memray or vmprof --mem, or give a pprof heap profile.");
  element = h("div", "pane memory", this.#none, this.#plot.element, this.#allocations);

  /** @param {Scene} scene */
  async show(scene) {
    const { query, summary } = scene;
    const metrics = memoryMetrics(summary);
    const [plots, allocates] = [hasMemoryPlot(summary), metrics.length > 0];
    const isMemray = metrics === MEMRAY_METRICS;
    const isOffered = (/** @type {string} */ report) => isMemray || ["flame", "tree"].includes(report);
    this.#none.hidden = plots || allocates;
    this.#plot.element.hidden = !plots;
    this.#plot.element.classList.toggle("alone", !allocates);
    this.#allocations.hidden = !allocates;
    const chosen = Math.max(
      this.#reports.findIndex(([report]) => report === query.get("report") && isOffered(report)),
      0,
    );
    this.#reports.forEach(([report, , view], i) => {
      this.#tabs[i].hidden = !isOffered(report);
      view.element.hidden = i !== chosen;
      this.#tabs[i].ariaPressed = String(i === chosen);
    });
    const moment = Number(query.has("leaks") && metrics.length > 1);
    this.#moment.set(metrics.map(([, label], i) => [i ? "1" : "", label]), moment ? "1" : "");
    const rank = query.get("rank");
    const ranks = scene.source.isLive && !query.has("base") && rank; // an offline file has only the sums
    fill(
      this.#note,
      rank !== null && h("b", "", ranks ? `Rank ${rank} alone. ` : "Below are all ranks, not only that of the plot. "),
      isMemray && !summary.threads && "To split threads, read the captures with --split-threads.",
    );
    const metric = `${metrics[moment]?.[0]}:bytes`;
    /** @type {Scene} */
    const inBytes = {
      ...scene,
      metric,
      ask: (topic, parameters) => scene.ask(topic, { metric, ranks, ...parameters }),
    };
    await Promise.all([
      plots && this.#plot.show(scene),
      allocates && this.#reports[chosen][2].show(inBytes),
    ]);
  }
}
