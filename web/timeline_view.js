// How each rank spent each interval, with resident memory on the same axis.
import { amend, navigate, viewAddress, windowOf } from "./router.js";
import { drawing, ink } from "./canvas.js";
import { polyline, timeAxis, valueAxis } from "./charts.js";
import { emptyState, fill, h, menu, swatch } from "./dom.js";
import { bytes } from "./format.js";
import { TIME_PARTS, TimelineChart } from "./timeline_chart.js";

/** @import {Scene, Timeline} from "./types.js" */

export class TimelineView {
  /** @type {Timeline | null} */
  #timeline = null;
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
    const [timeline] = await Promise.all([
      ask("timeline", { of, metric }),
      this.#offerFunctions({ ...scene, metric }, of ?? ""),
    ]);
    fill(
      this.#legend,
      ...TIME_PARTS.map(({ label, colour }, i) => timeline.has[i] && swatch(ink(colour), timeline.clock ? label : timeline.metric)),
      timeline.each > 1 && h("span", "", `a cell is the busiest of ${timeline.each} neighbours`),
      metric !== scene.metric && h("b", "", `This is ${timeline.metric}: the chosen metric has no times.`),
      h("span", "", "drag to select a window"),
    );
    this.#timeline = timeline;
    this.#memory.canvas.hidden = this.#memoryLegend.hidden = !timeline.resident.length;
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
    if (!this.#timeline) return;
    const { edges, resident } = this.#timeline;
    const y = valueAxis(pen, width, height, 1.04 * Math.max(...resident.map(([, , max]) => max)), bytes);
    const x = timeAxis(pen, width, height, 0, edges[edges.length - 1]);
    ["accent", "hot"].forEach((colour, part) => {
      /** @type {[number, number][]} */
      let steps = [];
      resident.forEach(([interval, ...values], i) => {
        steps.push([x(edges[interval]), y(values[part])], [x(edges[interval + 1]), y(values[part])]);
        if (resident[i + 1]?.[0] === interval + 1) return;
        polyline(pen, steps, ink(colour)); // no rank runs in the next interval
        steps = [];
      });
    });
  }
}
