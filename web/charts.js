// Axes, bars by rank, and lines over time.
import { drawing, hideTip, ink, showTip } from "./canvas.js";
import { seconds } from "./format.js";

const MARK_COLOURS = ["", "found", "hot"];
export const MARGIN = { left: 72, right: 12, top: 10, bottom: 22 };

/** A round step that cuts `span` into about `parts`. @param {number} span @param {number} parts */
function roundStep(span, parts) {
  const power = 10 ** Math.floor(Math.log10(span / parts));
  return power * ([1, 2, 5].find((factor) => power * factor >= span / parts) ?? 10);
}

/**
 * Draws the grid, and gives the function from a value to its y.
 * @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height
 * @param {number} most @param {(value: number) => string} format
 */
export function valueAxis(pen, width, height, most, format) {
  const top = most > 0 ? most : 1;
  const kibi = format(1024).endsWith("KiB")
    ? 1024 ** Math.floor(Math.log(top) / Math.log(1024))
    : 1;
  const step = roundStep(top / kibi, height / 40) * kibi;
  const y = (/** @type {number} */ value) =>
    height - MARGIN.bottom - (value / top) * (height - MARGIN.top - MARGIN.bottom);
  pen.textAlign = "right";
  for (let value = 0; value <= top; value += step) {
    pen.fillStyle = ink("line");
    pen.fillRect(MARGIN.left, Math.round(y(value)), width - MARGIN.left - MARGIN.right, 1);
    pen.fillStyle = ink("muted");
    pen.fillText(format(value), MARGIN.left - 8, y(value), MARGIN.left - 10);
  }
  return y;
}

/**
 * Labels a span of seconds, and gives the function from a time to its x.
 * @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height
 * @param {number} from @param {number} to
 */
export function timeAxis(pen, width, height, from, to) {
  const span = to - from || 1;
  const x = (/** @type {number} */ time) =>
    MARGIN.left + ((time - from) / span) * (width - MARGIN.left - MARGIN.right);
  const step = roundStep(span, width / 110);
  pen.textAlign = "center";
  pen.fillStyle = ink("muted");
  for (let tick = Math.ceil(from / step); x(tick * step) < width - 30; tick++) {
    const isFine = step < to / 100; // three digits would not tell the ticks apart
    pen.fillText(
      isFine ? `${Number((tick * step).toPrecision(8))} s` : seconds(tick * step),
      x(tick * step),
      height - 8,
    );
  }
  return x;
}

/** @param {CanvasRenderingContext2D} pen @param {[number, number][]} points @param {string} colour */
export function polyline(pen, points, colour) {
  pen.beginPath();
  for (const [x, y] of points) pen.lineTo(x, y);
  pen.strokeStyle = colour;
  pen.lineWidth = 2;
  pen.lineJoin = "round";
  pen.stroke();
}

/**
 * Shares a width among ranks. Where they do not fit, a column stands for the neighbour with the
 * highest score, so that one slow rank of thousands is still seen.
 */
export class RankColumns {
  /** @param {number} ranks @param {number} left @param {number} width */
  constructor(ranks, left, width) {
    this.ranks = ranks;
    this.left = left;
    this.each = Math.max(Math.ceil(ranks / Math.max(width / 5, 1)), 1);
    this.length = Math.ceil(ranks / this.each);
    this.width = Math.min(width / this.length, 96);
  }

  /** @param {number} column */
  x(column) {
    return Math.round(this.left + column * this.width);
  }

  /** The column at `x`, or -1. @param {number} x */
  at(x) {
    const column = Math.floor((x - this.left) / this.width);
    return column >= 0 && column < this.length ? column : -1;
  }

  /** @template Value @param {number} column @param {Value[]} values  by rank */
  part(column, values) {
    return values.slice(column * this.each, (column + 1) * this.each);
  }

  /** @param {number} column @param {(index: number) => number} score */
  pick(column, score) {
    let best = column * this.each;
    const end = Math.min(best + this.each, this.ranks);
    for (let i = best + 1, highest = score(best); i < end; i++) {
      const own = score(i);
      if (own <= highest) continue;
      best = i;
      highest = own;
    }
    return best;
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} y @param {(index: number) => number} numberOf */
  label(pen, y, numberOf) {
    const step = 2 ** Math.max(Math.ceil(Math.log2((48 / this.width) * this.each)), 0);
    pen.textAlign = "center";
    pen.fillStyle = ink("muted");
    for (let index = 0; index < this.ranks; index += step)
      pen.fillText(
        String(numberOf(index)),
        this.x(Math.floor(index / this.each)) + this.width / 2,
        y,
      );
  }
}

/**
 * @typedef {object} Bars
 * @property {number[]} numbers  of the ranks
 * @property {{values: number[], colour: string}[]} stacks  the first decides which rank is shown
 * @property {(value: number) => string} format
 * @property {(index: number) => string[]} describe  a title and lines
 * @property {number[]} [marks]  places in MARK_COLOURS; neighbours that have none then show their mean
 */

/** @param {string} label @param {(rank: number) => void} open */
export function rankBars(label, open) {
  /** @type {Bars} */
  let bars = { numbers: [], stacks: [], format: String, describe: () => [] };
  let columns = new RankColumns(0, 0, 0);
  const markOf = (/** @type {number} */ index) => bars.marks?.[index] ?? 0;
  /** A marked rank goes before its neighbours. @param {number} column */
  function pick(column) {
    const strongest = markOf(columns.pick(column, markOf));
    return columns.pick(column, (index) => (markOf(index) < strongest ? -Infinity : bars.stacks[0].values[index]));
  }
  const showsMean = (/** @type {number} */ index) => Boolean(bars.marks) && !markOf(index);
  const { canvas, draw } = drawing(label, (pen, width, height) => {
    const sumAt = (/** @type {number} */ index) =>
      bars.stacks.reduce((sum, stack) => sum + stack.values[index], 0);
    const most = bars.numbers.reduce((highest, _, index) => Math.max(highest, sumAt(index)), 0);
    const y = valueAxis(pen, width, height, most, bars.format);
    columns = new RankColumns(bars.numbers.length, MARGIN.left, width - MARGIN.left - MARGIN.right);
    const gap = Math.max(Math.round(columns.width / 8), 1);
    const colours = bars.stacks.map((stack) => ink(stack.colour));
    for (let column = 0; column < columns.length; column++) {
      const index = pick(column);
      let base = 0;
      bars.stacks.forEach(({ values }, level) => {
        const shown = showsMean(index) ? columns.part(column, values) : [values[index]];
        const value = shown.reduce((sum, each) => sum + each) / shown.length;
        pen.fillStyle = !level && markOf(index) ? ink(MARK_COLOURS[markOf(index)]) : colours[level];
        const tall = value > 0 ? Math.max(y(0) - y(value), 1) : 0;
        pen.fillRect(
          columns.x(column),
          y(base) - tall,
          columns.x(column + 1) - columns.x(column) - gap,
          tall,
        );
        base += value;
      });
    }
    columns.label(pen, height - 8, (index) => bars.numbers[index]);
  });
  canvas.className = "chart clickable";
  canvas.addEventListener("mousemove", (event) => {
    const column = columns.at(event.offsetX);
    if (column < 0) return hideTip();
    const [title, ...lines] = bars.describe(pick(column));
    showTip(
      event,
      title,
      ...lines,
      columns.each > 1 &&
        `the highest of ${columns.each} neighbours${showsMean(pick(column)) ? "; the bar is their mean" : ""}`,
    );
  });
  canvas.addEventListener("click", (event) => {
    const column = columns.at(event.offsetX);
    if (column >= 0) open(bars.numbers[pick(column)]);
  });
  return {
    element: canvas,
    /** @param {Bars} shown */
    set(shown) {
      bars = shown;
      draw();
    },
  };
}
