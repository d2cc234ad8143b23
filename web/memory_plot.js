// Memory over time, with the stack under the cursor. Dragging asks for that window in finer bins.
import { amend } from "./router.js";
import { drawing, ink, onKeys } from "./canvas.js";
import { MARGIN, polyline, timeAxis, valueAxis } from "./charts.js";
import { button, fill, h, menu, swatch } from "./dom.js";
import { bytes, count, plural, seconds } from "./format.js";

/** @import {MemoryPlot as Plot, Scene} from "./types.js" */

const KIB = 1024;
const STACK_FRAMES = 200;

/** The samples of `own` that cover the time of `shown`: each rank counts its own. @param {Plot} own @param {Plot} shown */
function windowIn(own, shown) {
  const [from, to] = [shown.seconds[0], shown.seconds.at(-1) ?? 0];
  return {
    x0: own.x.filter((_, bin) => own.seconds[bin] <= from).at(-1) ?? 0,
    x1: own.x.find((_, bin) => own.seconds[bin] > to) ?? own.ntotal,
  };
}

/** The innermost frame first. @param {string} kind @param {string} heading @param {string[]} stack */
function stackSection(kind, heading, stack) {
  const frames = stack.slice(-STACK_FRAMES).reverse();
  return h(
    "section",
    kind,
    h("p", "note", heading),
    ...frames.map((frame) => h("div", { title: frame }, frame.replace(/ \([^()]*\/([^/]*)\)$/, " ($1)"))),
  );
}

export class MemoryPlot {
  /** memray's stacks are of single allocations, and do not tell what was running. */
  #isSampled = true;
  /** @type {Plot | null} */
  #plot = null;
  /** @type {(rank: number) => Promise<Plot | null>} the same window of one rank, which has the stacks */
  #plotOf = async () => null;
  /** @type {number[]} the bins in sight */
  #bins = [];
  #cursor = -1;
  /** Where a drag began, or -1. Like the cursor, it is a place in the bins in sight. */
  #anchor = -1;
  #x = (/** @type {number} */ time) => time;
  #series = menu("Series", (series) => amend({ series, x0: null, x1: null }));
  #rank = menu("Of", (rank) => amend({ rank, x0: null, x1: null }));
  #reset = button("Whole run", () => amend({ x0: null, x1: null }), "Escape");
  #legend = h("div", "legend");
  #stack = h("div", {
    class: "stack",
    "aria-label": "Stack under the cursor",
    "aria-live": "polite",
  });
  #drawing = drawing(
    "Memory over time; the arrow keys move, and Enter marks each end of a zoom",
    (pen, width, height) => this.#paint(pen, width, height),
  );
  #toolbar = h(
    "div",
    "toolbar",
    this.#series.element,
    this.#rank.element,
    this.#reset,
    this.#legend,
  );
  element = h(
    "div",
    "memory-plot",
    this.#toolbar,
    h("div", "beside", this.#drawing.canvas, this.#stack),
  );

  constructor() {
    const { canvas } = this.#drawing;
    canvas.addEventListener("pointermove", (event) => this.#point(this.#placeAt(event.offsetX)));
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#anchor = this.#placeAt(event.offsetX);
    });
    canvas.addEventListener("pointerup", () => this.#endDrag());
    canvas.addEventListener("dblclick", () => this.#reset.click());
    onKeys(canvas, {
      ArrowLeft: () => this.#point(this.#cursor - 1),
      ArrowRight: () => this.#point(this.#cursor + 1),
      Enter: () => (this.#anchor < 0 ? (this.#anchor = this.#cursor) : this.#endDrag()),
      Escape: () => this.#reset.click(),
    });
  }

  /** @param {Scene} scene */
  async show({ ask, query, summary, source }) {
    const kinds = /** @type {const} */ (["resident", "heap"]).filter(
      (kind) => summary[kind].length,
    );
    const series = kinds.find((kind) => kind === query.get("series")) ?? kinds[0];
    const ranks = summary[series];
    this.#isSampled = !kinds.includes("heap");
    const rank = ranks.find((number) => String(number) === query.get("rank"));
    const [x0, x1] = [query.get("x0"), query.get("x1")];
    this.#series.set(
      kinds.map((kind) => [kind, kind]),
      series,
    );
    /** @type {[string, string][]} */
    const each = ranks.length > 1 ? ranks.map((number) => [String(number), `rank ${number}`]) : [];
    this.#rank.set([["", "all ranks"], ...each], String(rank ?? ""));
    this.#reset.disabled = x0 === null;

    const whole = { series, metric: null };
    const plot = await ask("memory-plot", { ...whole, x0, x1, rank });
    // Stacks are an extra, and an offline file has them for only some ranks.
    this.#plotOf = (other) =>
      ask("memory-plot", { ...whole, rank: other })
        .then((own) =>
          x0 === null ? own : ask("memory-plot", { ...whole, ...windowIn(own, plot), rank: other }),
        )
        .catch(() => null);
    const bins = plot.x.flatMap((x, bin) =>
      x0 === null || (x >= Math.floor(Number(x0)) && x <= Number(x1)) ? [bin] : [],
    );
    const isSame =
      bins.length === this.#bins.length && plot.x[bins[0]] === this.#plot?.x[this.#bins[0]];
    [this.#plot, this.#bins] = [plot, bins];
    const scope =
      x0 === null
        ? `${plural(plot.ntotal, "sample")}; drag to zoom`
        : `samples ${count(Number(x0))} to ${count(Number(x1))} of ${count(plot.ntotal)}`;
    fill(
      this.#legend,
      swatch(ink("hot"), plot.min ? "highest rank" : "highest"),
      swatch(ink("accent"), "mean"),
      plot.min && swatch(ink("band"), `range of ${plural(plot.ranks, "rank")}`),
      scope +
        (!source.isLive && plot.ntotal > plot.x.length + 1
          ? `; this file has them in ${plot.x.length} bins`
          : ""),
    );
    const highs = bins.map((bin) => plot.max[bin]);
    await this.#point(isSame ? this.#cursor : highs.indexOf(Math.max(...highs)));
  }

  /** @param {number} x */
  #placeAt(x) {
    const distances = this.#bins.map((bin) => Math.abs(this.#x(this.#plot?.seconds[bin] ?? 0) - x));
    return distances.indexOf(Math.min(...distances));
  }

  #endDrag() {
    const [from, to] = [this.#anchor, this.#cursor].sort((a, b) => a - b);
    const edges = this.#plot?.x ?? [];
    this.#anchor = -1;
    this.#drawing.draw();
    if (from < 0 || from === to) return;
    amend({
      x0: edges[this.#bins[from]],
      x1: edges[this.#bins[to] + 1] ?? 2 * edges[this.#bins[to]] - edges[this.#bins[to] - 1],
    });
  }

  /** @param {number} place */
  async #point(place) {
    this.#cursor = Math.min(Math.max(place, 0), this.#bins.length - 1);
    this.#drawing.draw();
    const plot = this.#plot;
    const bin = this.#bins[this.#cursor];
    if (!plot || bin === undefined)
      return fill(this.#stack, h("p", "note", "There are no samples in this window."));
    const rank = plot.trace ? undefined : plot.max_rank?.[bin];
    const traced = rank === undefined ? plot : await this.#plotOf(rank);
    if (plot !== this.#plot || bin !== this.#bins[this.#cursor]) return;
    // memray knows no stack for a sample before which nothing was allocated.
    const traces = traced?.trace?.filter((_, i) => traced.seconds[i] <= plot.seconds[bin]) ?? [];
    const trace = traces.filter((each) => each[1].length + each[3].length).at(-1);
    const most = traced?.holders?.[traces.length - 1];
    const holds = most && most.stack.length > 0;
    const holder = rank === undefined ? "" : ` on rank ${rank}`;
    const share = trace && trace[0] > 1 ? `, in ${count(trace[2])} of ${count(trace[0])} samples` : "";
    fill(
      this.#stack,
      h("b", "", `${bytes(plot.max[bin] * KIB)}${holder} at ${seconds(plot.seconds[bin])}`),
      holds && stackSection("held", `The largest part, ${bytes(most.held * KIB)}, came with:`, most.stack),
      trace &&
        (this.#isSampled || !holds) &&
        stackSection("running", `Its ${trace === traces.at(-1) ? "" : "last known "}stack${share}:`, trace[1].concat(trace[3])),
      !trace && !holds && h("p", "note", "No stack is known here."),
    );
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height */
  #paint(pen, width, height) {
    const plot = this.#plot;
    const bins = this.#bins;
    if (!plot || !bins.length) return;
    const y = valueAxis(
      pen,
      width,
      height,
      1.04 * KIB * Math.max(...bins.map((bin) => plot.max[bin])),
      bytes,
    );
    const x = (this.#x = timeAxis(
      pen,
      width,
      height,
      plot.seconds[bins[0]],
      plot.seconds[bins[bins.length - 1]],
    ));
    /** @type {(values: number[]) => [number, number][]} */
    const points = (values) => bins.map((bin) => [x(plot.seconds[bin]), y(values[bin] * KIB)]);
    pen.beginPath();
    for (const point of [...points(plot.max), ...points(plot.min ?? plot.mean).reverse()])
      pen.lineTo(...point);
    pen.fillStyle = ink("band");
    pen.fill();
    polyline(pen, points(plot.mean), ink("accent"));
    polyline(pen, points(plot.max), ink("hot"));
    const [at, from] = [this.#cursor, this.#anchor].map((place) => x(plot.seconds[bins[place]]));
    const tall = height - MARGIN.top - MARGIN.bottom;
    pen.fillStyle = ink("muted");
    pen.fillRect(at, MARGIN.top, 1, tall);
    pen.globalAlpha = 0.2;
    if (this.#anchor >= 0) pen.fillRect(from, MARGIN.top, at - from, tall);
  }
}
