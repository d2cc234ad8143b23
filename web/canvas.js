// What the drawings share: sharp canvases that follow their size and the theme, and the tooltip.
import { h } from "./dom.js";

/** @import {Child} from "./dom.js" */

const CANVAS_FONT = '12px system-ui, -apple-system, "Segoe UI", sans-serif';

/** @type {Map<string, string>} */
const inks = new Map();

/** A colour of the theme, from page.css. @param {string} name */
export function ink(name) {
  const root = document.documentElement;
  const key = `${root.dataset.theme} ${name}`;
  const colour = inks.get(key) ?? getComputedStyle(root).getPropertyValue(`--${name}`).trim();
  inks.set(key, colour);
  return colour;
}

const BLEND_STEPS = 32;
/** @type {Map<string, Map<string, string[]>>} since a picture asks for thousands */
const blends = new Map();

/** @param {string} from @param {string} to */
function gradient(from, to) {
  return Array.from({ length: BLEND_STEPS + 1 }, (_, step) => {
    const channels = [1, 3, 5].map((at) => {
      const [a, b] = [from, to].map((colour) => parseInt(colour.slice(at, at + 2), 16));
      return Math.round(a + ((b - a) * step) / BLEND_STEPS);
    });
    return `#${channels.map((value) => value.toString(16).padStart(2, "0")).join("")}`;
  });
}

/** Between two colours like #rrggbb. @param {string} from @param {string} to @param {number} share */
export function blend(from, to, share) {
  const known = blends.get(from) ?? new Map();
  if (!known.has(to)) blends.set(from, known.set(to, gradient(from, to)));
  return known.get(to)[Math.round(Math.min(Math.max(share || 0, 0), 1) * BLEND_STEPS)];
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} width */
export function shortened(pen, text, width) {
  let shown = text.slice(0, Math.ceil(width / 3));
  const needed = pen.measureText(shown).width;
  if (shown === text && needed <= width) return text;
  shown = shown.slice(0, Math.floor((shown.length * width) / needed));
  while (shown && pen.measureText(`${shown}…`).width > width) shown = shown.slice(0, -1);
  return shown.length > 1 ? `${shown}…` : "";
}

export function hideTip() {
  document.querySelector(".tip")?.remove();
}

/** @param {{clientX: number, clientY: number}} at @param {string} title @param {Child[]} lines */
export function showTip(at, title, ...lines) {
  hideTip();
  const tip = h(
    "div",
    { class: "tip", role: "tooltip" },
    h("b", "", title),
    ...lines.map((line) => line && h("div", "", line)),
  );
  document.body.append(tip);
  const { offsetWidth: width, offsetHeight: height } = tip;
  tip.style.left = `${Math.max(Math.min(at.clientX + 14, innerWidth - width - 8), 0)}px`;
  tip.style.top = `${at.clientY + height + 26 > innerHeight ? at.clientY - height - 10 : at.clientY + 18}px`;
}

/** Clears a canvas, and gives a pen that measures in CSS pixels. @param {HTMLCanvasElement} canvas */
export function scaledContext(canvas) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = CANVAS_FONT;
  pen.textBaseline = "middle";
  return pen;
}

/**
 * Its size comes from the style sheet.
 * @param {string} label
 * @param {(pen: CanvasRenderingContext2D, width: number, height: number) => void} paint
 */
export function drawing(label, paint) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  function draw() {
    const { clientWidth: width, clientHeight: height } = canvas;
    if (!width || !height) return;
    const [across, down] = [width, height].map((size) => Math.round(size * devicePixelRatio));
    if (canvas.width !== across || canvas.height !== down)
      Object.assign(canvas, { width: across, height: down });
    paint(scaledContext(canvas), width, height);
  }
  new ResizeObserver(draw).observe(canvas);
  canvas.addEventListener("mouseleave", hideTip);
  return { canvas, draw };
}

/** Runs the action of a key that has one. @param {HTMLElement} element @param {Record<string, () => void>} actions */
export function onKeys(element, actions) {
  element.tabIndex = 0;
  element.addEventListener("keydown", (event) => {
    const isPlain = !event.altKey && !event.ctrlKey && !event.metaKey;
    if (!isPlain || event.target !== element || !Object.hasOwn(actions, event.key)) return;
    event.preventDefault();
    event.stopPropagation();
    actions[event.key]();
  });
}
