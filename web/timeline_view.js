// How each rank spent each interval, with resident memory on the same axis.
import { amend, navigate, viewAddress, windowOf } from "./router.js";
import { drawing, ink } from "./canvas.js";
import { polyline, timeAxis, valueAxis } from "./charts.js";
import { emptyState, fill, h, menu, swatch } from "./dom.js";
import { bytes } from "./format.js";
import { KIB } from "./memory_plot.js";
import { TIME_PARTS, TimelineChart } from "./timeline_chart.js";

/** @import {MemoryPlot, Scene} from "./types.js" */

export class TimelineView {
  /** @type {MemoryPlot | null} */
  #resident = null;
  #end = 0;
  #function = menu("Time in", (of) => amend({ of }));
  #legend = h("div", "legend");
  #chart = new TimelineChart({
    select: (from, to) => amend({ from, to }),
    open: (rank) => navigate(viewAddress("ranks", { rank })),
  });
  #memory = drawing("Resident memory over time", (pen, width, height) =>
    this.#paintMemory(pen, width, height),
  );
  #memoryLegend = h("div", "legend");
  #pane = h(
    "div",
    "pane",
    h("div", "toolbar", this.#function.element, this.#legend),
    this.#chart.element,
    this.#memoryLegend,
    this.#memory.canvas,
  );
  #none = emptyState(
    "No times in this run",
    "Its inputs do not say when their values were measured. Record the job with ",
    h("code", "", "profconcat run"),
    " or ",
    h("code", "", "python -m profconcat"),
    ".",
  );
  element = h("div", "pane", this.#none, this.#pane);

  constructor() {
    this.#none.hidden = true;
    this.#memory.canvas.className = "resident";
  }

  /** @param {Scene} scene */
  async show(scene) {
    const { ask, query, summary } = scene;
    const metric = summary.timed.includes(scene.metric) ? scene.metric : summary.timed[0];
    this.#none.hidden = Boolean(metric);
    this.#pane.hidden = !metric;
    if (!metric) return;
    const of = query.get("of");
    const [timeline, resident] = await Promise.all([
      ask("timeline", { of, metric }),
      summary.resident.length ? ask("memory-plot", { series: "resident", metric: null }) : null,
      this.#offerFunctions({ ...scene, metric }, of ?? ""),
    ]);
    fill(
      this.#legend,
      ...TIME_PARTS.map(({ label, colour }, i) => timeline.has[i] && swatch(ink(colour), label)),
      timeline.each > 1 && h("span", "", `a cell is the busiest of ${timeline.each} neighbours`),
      metric !== scene.metric && h("b", "", `This is ${timeline.metric}: the chosen metric has no times.`),
      h("span", "", "drag to select a window"),
    );
    this.#resident = resident;
    this.#end = timeline.edges[timeline.edges.length - 1];
    this.#memory.canvas.hidden = this.#memoryLegend.hidden = !resident;
    fill(
      this.#memoryLegend,
      "Resident memory:",
      swatch(ink("hot"), "highest rank"),
      swatch(ink("accent"), "mean"),
    );
    this.#chart.set(timeline, windowOf(query));
    this.#memory.draw();
  }

  /** @param {Scene} scene @param {string} chosen */
  async #offerFunctions({ ask, source, metric }, chosen) {
    const { functions } = await ask("heat", { limit: 1, metric });
    /** @type {[string, string][]} */
    const choices = functions
      .filter(({ id }) => source.holds("timeline", { metric, of: id }))
      .filter(({ id, name }, i, all) => id === chosen || all.findIndex((other) => other.name === name) === i)
      .map(({ id, name }) => [id, name]);
    if (chosen && !choices.some(([id]) => id === chosen)) {
      const { functions: [subject] } = await ask("function", { id: chosen, metric });
      choices.push([chosen, subject?.id === chosen ? subject.name : "the chosen function"]);
    }
    this.#function.set([["", "all functions"], ...choices], chosen);
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height */
  #paintMemory(pen, width, height) {
    const plot = this.#resident;
    if (!plot) return;
    const y = valueAxis(pen, width, height, 1.04 * KIB * Math.max(...plot.max), bytes);
    const x = timeAxis(pen, width, height, 0, this.#end);
    /** @type {(values: number[]) => [number, number][]} */
    const points = (values) => values.map((value, bin) => [x(plot.seconds[bin]), y(value * KIB)]);
    polyline(pen, points(plot.mean), ink("accent"));
    polyline(pen, points(plot.max), ink("hot"));
  }
}
