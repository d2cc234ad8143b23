// Ranks against functions. A cell's colour is how far the rank lies from the typical one, on one
// scale for all work, so that what costs most time stands out and noise does not.
import { blend, drawing, hideTip, ink, onKeys, scaledContext, shortened, showTip } from "./canvas.js";
import { RankColumns } from "./charts.js";
import { h } from "./dom.js";
import { formatOf, rankName, signed } from "./format.js";

/** @import {Func, Heat} from "./types.js" */
/** @typedef {{frame: Func, column: number, values: Float64Array, typical: number, isMedian: boolean, excess: number}} Cells */
/** @typedef {{title: string} | Cells} Stripe */

const STRIPE = 20;
const GAP_WEIGHT = 0.25; // of the scale: a gap goes before noise, but not before an outlier
const LEAST_SCALE = 0.05; // of a rank's total: smaller differences never get the full colour

/** @param {Heat} heat */
function stripesOf(heat) {
  const stripes = heat.functions.map((frame, column) => {
    const values = Float64Array.from(heat.rows, (row) => row.values[column] ?? NaN);
    const known = values.filter((value) => !Number.isNaN(value)).sort();
    // A median needs every value, while the mean follows from the sum.
    const isMedian = known.length === values.length;
    const typical = isMedian ? known[(known.length - 1) >> 1] : frame.self / heat.population;
    return { frame, column, values, typical, isMedian, excess: (known.at(-1) ?? typical) - typical };
  });
  stripes.sort((a, b) => b.excess - a.excess);
  return [false, true].map((waits) =>
    stripes.filter(({ frame }) => Boolean(frame.waits) === waits),
  );
}

/** @param {Heat} heat @param {number[]} absent */
function slotsOf({ rows }, absent) {
  const gaps = new Set(absent);
  for (const { rank } of rows) gaps.delete(rank);
  const slots = rows.map(({ rank }, index) => ({ rank, index }));
  if (!gaps.size) return slots;
  return slots.concat([...gaps].map((rank) => ({ rank, index: -1 }))).sort((a, b) => a.rank - b.rank);
}

export class HeatMap {
  /** @type {Heat | null} */
  #heat = null;
  /** @type {Stripe[]} */
  #stripes = [];
  #columns = new RankColumns(0, 0, 0);
  /** @type {{rank: number, index: number}[]} across the map; an absent rank has the row -1 */
  #slots = [];
  #selected = -1;
  /** The map without the chosen rank's outline, so that choosing one paints no cell again. */
  #copy = h("canvas");
  /** The size and theme that the copy has. */
  #copied = "";
  /** The difference that gets the full colour. */
  scale = 1;
  /** The row with the largest excess of work. */
  #slowest = 0;

  /** @param {(rank: number, replaces: boolean) => void} choose @param {(frame: Func) => void} open */
  constructor(choose, open) {
    const { canvas, draw } = drawing(
      "Heat map of ranks against functions; the arrow keys choose a rank",
      (pen, width) => this.#paint(pen, width),
    );
    this.element = canvas;
    this.draw = draw;
    canvas.className = "heat clickable";
    canvas.addEventListener("mousemove", (event) => this.#hover(event));
    canvas.addEventListener("click", (event) => {
      const { stripe, row } = this.#cellAt(event);
      if (row) choose(row.rank, false);
      else if (stripe && event.offsetX < this.#columns.left) open(stripe.frame);
    });
    const step = (/** @type {number} */ by) => () => {
      const row = this.#heat?.rows[this.#selected < 0 ? this.#slowest : this.#selected + by];
      if (row) choose(row.rank, this.#selected >= 0);
    };
    onKeys(canvas, { ArrowLeft: step(-1), ArrowRight: step(1), Enter: step(0) });
  }

  /** @param {Heat} heat @param {number} selected  a row, or -1 @param {number[]} absent  ranks */
  set(heat, selected, absent) {
    this.#selected = selected;
    if (heat !== this.#heat) {
      const [work, waiting] = stripesOf(heat);
      this.#heat = heat;
      this.#copied = "";
      this.#slots = slotsOf(heat, absent);
      this.#stripes = [
        { title: "Work" },
        ...work,
        ...(waiting.length ? [{ title: "Waiting: the effect, not the cause" }, ...waiting] : []),
      ];
      // Waiting goes last, but must not fall out of sight behind a long list of even work.
      this.#stripes.splice(1 + Math.min(work.length, 24), Math.max(work.length - 24, 0));
      this.scale =
        Math.max(work[0]?.excess ?? 0, (LEAST_SCALE * heat.total) / heat.population) || 1;
      const most = work[0] && work[0].typical + work[0].excess;
      this.#slowest = Math.max(
        heat.rows.findIndex(
          (row) => work[0] && (row.values[work[0].column] ?? 0) >= most * (1 - 1e-9),
        ),
        0,
      );
      this.element.style.height = `${(this.#stripes.length + 1) * STRIPE}px`;
    }
    this.draw();
  }

  /** @param {Cells} stripe @param {number} column */
  #rowIn({ values, typical }, column) {
    const slot = this.#columns.pick(column, (i) => {
      const { index } = this.#slots[i];
      return index < 0 ? GAP_WEIGHT * this.scale : Math.abs(values[index] - typical) || 0;
    });
    return this.#heat?.rows[this.#slots[slot].index];
  }

  /** @param {MouseEvent} event */
  #cellAt({ offsetX, offsetY }) {
    const found = this.#stripes[Math.floor(offsetY / STRIPE)];
    const stripe = found && "frame" in found ? found : null;
    const column = this.#columns.at(offsetX);
    return { stripe, row: stripe && column >= 0 ? this.#rowIn(stripe, column) : null };
  }

  /** @param {MouseEvent} event */
  #hover(event) {
    const { stripe, row } = this.#cellAt(event);
    if (!stripe || !this.#heat) return hideTip();
    if (!row) return showTip(event, stripe.frame.name, stripe.frame.place);
    const format = formatOf(this.#heat.unit);
    const value = row.values[stripe.column];
    const apart = (value ?? 0) - stripe.typical;
    const figure =
      value === null
        ? "not known: only the rank's largest values were kept"
        : `${format(value)}: ${signed(format(apart), apart)} against the ${stripe.isMedian ? "median" : "mean"}`;
    showTip(
      event,
      rankName(row),
      stripe.frame.name,
      figure,
      this.#columns.each > 1 && `the most unusual of ${this.#columns.each} neighbours`,
    );
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width */
  #paint(pen, width) {
    if (!this.#heat) return;
    const { canvas } = pen;
    const look = [width, canvas.width, canvas.height, ink("paper")].join();
    if (look !== this.#copied) {
      Object.assign(this.#copy, { width: canvas.width, height: canvas.height });
      this.#paintMap(scaledContext(this.#copy), width, this.#heat);
      this.#copied = look;
    }
    pen.save();
    pen.resetTransform();
    pen.drawImage(this.#copy, 0, 0);
    pen.restore();
    if (this.#selected < 0) return;
    const slot = this.#slots.findIndex(({ index }) => index === this.#selected);
    pen.strokeStyle = ink("text");
    pen.lineWidth = 1.5;
    pen.strokeRect(
      this.#columns.x(Math.floor(slot / this.#columns.each)) - 1,
      STRIPE - 1,
      this.#columns.width + 1,
      (this.#stripes.length - 1) * STRIPE + 1,
    );
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {Heat} heat */
  #paintMap(pen, width, heat) {
    const left = Math.min(250, width / 3);
    const columns = (this.#columns = new RankColumns(this.#slots.length, left, width - left - 14));
    const [even, hot, cold, waiting, text, muted, paper] = [
      "even",
      "hot",
      "accent",
      "muted",
      "text",
      "muted",
      "paper",
    ].map(ink);
    const gap = columns.width > 7 ? 1 : 0;
    this.#stripes.forEach((stripe, index) => {
      const y = index * STRIPE;
      pen.textAlign = "title" in stripe ? "left" : "right";
      pen.fillStyle = "title" in stripe ? muted : text;
      if ("title" in stripe)
        return pen.fillText(shortened(pen, stripe.title, left - 16), 0, y + STRIPE / 2);
      const isTwin = heat.functions.some(
        (other) => other !== stripe.frame && other.name === stripe.frame.name,
      );
      pen.fillText(
        shortened(
          pen,
          isTwin ? `${stripe.frame.name} ${stripe.frame.place}` : stripe.frame.name,
          left - 10,
        ),
        left - 10,
        y + STRIPE / 2,
      );
      const colourAt = (/** @type {number} */ column) => {
        const value = this.#rowIn(stripe, column)?.values[stripe.column];
        if (value === undefined) return paper;
        if (value === null) return blend(even, paper, 0.6);
        const apart = (value - stripe.typical) / this.scale;
        const far = apart < 0 ? cold : stripe.frame.waits ? waiting : hot;
        return blend(even, far, Math.abs(apart) * (apart < 0 || stripe.frame.waits ? 0.7 : 1));
      };
      const colours = Array.from({ length: columns.length }, (_, column) => colourAt(column));
      // Cells of one colour that touch are one rectangle.
      for (let first = 0, end = 1; first < colours.length; first = end++) {
        while (!gap && colours[end] === colours[first]) end++;
        pen.fillStyle = colours[first];
        pen.fillRect(columns.x(first), y, columns.x(end) - columns.x(first) - gap, STRIPE - 1);
      }
    });
    const bottom = this.#stripes.length * STRIPE;
    for (const y of [STRIPE / 2, bottom + STRIPE / 2])
      columns.label(pen, y, (index) => this.#slots[index].rank);
  }
}
