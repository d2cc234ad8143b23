// Ranks against time. Each cell is filled from below with the parts of its interval.
import { drawing, hideTip, ink, onKeys, showTip } from "./canvas.js";
import { MARGIN, timeAxis } from "./charts.js";
import { formatOf, seconds } from "./format.js";

/** @import {Timeline} from "./types.js" */

/** In the order of an answer's cells. */
export const TIME_PARTS = [
  { label: "work", colour: "accent" },
  { label: "ready, but no core", colour: "found" },
  { label: "blocked", colour: "hot" },
  { label: "waiting", colour: "neutral" },
];
const FULL_CELL = 1000;
const LABEL_HEIGHT = 16;
const LEAST_DRAG = 4; // pixels; less is a click

export class TimelineChart {
  /** @type {Timeline | null} */
  #timeline = null;
  /** @type {number[]} the window's two times, or none */
  #window = [];
  /** @type {{x: number, interval: number} | null} where a drag began */
  #anchor = null;
  #cursor = -1;
  #x = (/** @type {number} */ time) => time;
  #bandHeight = 1;

  /** @param {{select: (from: number, to: number) => void, open: (rank: number) => void}} on */
  constructor(on) {
    const { canvas, draw } = drawing(
      "Ranks against time; the arrow keys move, and Enter marks each end of a window",
      (pen, width, height) => this.#paint(pen, width, height),
    );
    this.on = on;
    this.element = canvas;
    this.draw = draw;
    canvas.className = "timeline";
    canvas.addEventListener("pointerdown", (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.#cursor = this.#intervalAt(event.offsetX);
      this.#anchor = { x: event.offsetX, interval: this.#cursor };
    });
    canvas.addEventListener("pointermove", (event) => this.#hover(event));
    canvas.addEventListener("pointerup", (event) => this.#release(event));
    onKeys(canvas, {
      ArrowLeft: () => this.#point(this.#cursor - 1),
      ArrowRight: () => this.#point(this.#cursor + 1),
      Enter: () => {
        if (this.#anchor) this.#select();
        else this.#anchor = { x: 0, interval: Math.max(this.#cursor, 0) };
      },
    });
  }

  /** @param {Timeline} timeline @param {number[]} window */
  set(timeline, window) {
    this.#timeline = timeline;
    this.#window = window;
    this.draw();
  }

  /** @param {number} x */
  #intervalAt(x) {
    const starts = this.#timeline?.edges.slice(1, -1) ?? [];
    return starts.filter((start) => this.#x(start) <= x).length;
  }

  /** @param {MouseEvent} event */
  #cellAt({ offsetX, offsetY }) {
    const band = this.#timeline?.bands[Math.floor((offsetY - MARGIN.top) / this.#bandHeight)];
    return band?.cells[this.#intervalAt(offsetX)];
  }

  /** @param {number} interval */
  #point(interval) {
    this.#cursor = Math.max(Math.min(interval, (this.#timeline?.edges.length ?? 0) - 2), 0);
    this.draw();
  }

  /** The times that a drag covers. */
  #dragged() {
    const edges = this.#timeline?.edges ?? [];
    const ends = [this.#anchor?.interval ?? 0, Math.max(this.#cursor, 0)];
    return [edges[Math.min(...ends)], edges[Math.max(...ends) + 1]];
  }

  #select() {
    const [from, to] = this.#dragged();
    this.#anchor = null;
    this.#cursor = -1;
    this.on.select(from, to);
  }

  /** @param {PointerEvent} event */
  #release(event) {
    if (!this.#anchor) return;
    if (Math.abs(event.offsetX - this.#anchor.x) >= LEAST_DRAG) return this.#select();
    this.#anchor = null;
    const cell = this.#cellAt(event);
    if (cell) this.on.open(cell[0]);
  }

  /** @param {PointerEvent} event */
  #hover(event) {
    const interval = this.#intervalAt(event.offsetX);
    if (this.#anchor && interval !== this.#cursor) this.#point(interval);
    const cell = this.#cellAt(event);
    if (!cell || !this.#timeline || this.#anchor) return hideTip();
    const { edges, unit, full, has, each, clock, metric } = this.#timeline;
    const [rank, ...parts] = cell;
    showTip(
      event,
      `Rank ${rank}, ${seconds(edges[interval])} to ${seconds(edges[interval + 1])}`,
      ...parts.map(
        (part, i) => has[i] && `${clock ? TIME_PARTS[i].label : metric}: ${formatOf(unit)((part * full) / FULL_CELL)}`,
      ),
      each > 1 && `the busiest of ${each} neighbours`,
    );
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height */
  #paint(pen, width, height) {
    if (!this.#timeline) return;
    const { edges, bands } = this.#timeline;
    const tall = height - MARGIN.top - MARGIN.bottom;
    const x = (this.#x = timeAxis(pen, width, height, 0, edges[edges.length - 1]));
    const lefts = edges.map((edge) => Math.round(x(edge)));
    this.#bandHeight = tall / bands.length;
    const top = (/** @type {number} */ band) => Math.round(MARGIN.top + band * this.#bandHeight);
    const gap = this.#bandHeight > 8 ? 2 : 0;
    pen.textAlign = "right";
    bands.forEach(({ label, cells }, band) => {
      this.#paintBand(pen, cells, lefts, top(band + 1) - gap, top(band + 1) - gap - top(band));
      pen.fillStyle = ink("muted");
      if (band % Math.ceil(LABEL_HEIGHT / this.#bandHeight) === 0)
        pen.fillText(label, MARGIN.left - 8, top(band + 0.5), MARGIN.left - 10);
    });
    pen.fillStyle = ink("text");
    if (this.#cursor >= 0) pen.fillRect(lefts[this.#cursor], MARGIN.top, 1, tall);
    const [from, to] = (this.#anchor ? this.#dragged() : this.#window).map(x);
    if (from === undefined) return;
    const right = lefts[lefts.length - 1];
    pen.fillStyle = ink("paper");
    pen.globalAlpha = 0.65;
    pen.fillRect(MARGIN.left, MARGIN.top, from - MARGIN.left, tall);
    pen.fillRect(to, MARGIN.top, Math.max(right - to, 0), tall);
  }

  /**
   * The work of several threads may exceed the interval, and the parts then share it.
   * @param {CanvasRenderingContext2D} pen @param {number[][]} cells @param {number[]} lefts
   * @param {number} bottom @param {number} height
   */
  #paintBand(pen, cells, lefts, bottom, height) {
    const colours = TIME_PARTS.map(({ colour }) => ink(colour));
    cells.forEach(([, ...parts], i) => {
      const scale = height / Math.max(parts.reduce((sum, part) => sum + part), FULL_CELL);
      let y = bottom;
      parts.forEach((part, kind) => {
        if (part <= 0) return;
        y -= part * scale;
        pen.fillStyle = colours[kind];
        pen.fillRect(lefts[i], y, lefts[i + 1] - lefts[i], part * scale);
      });
    });
  }
}
