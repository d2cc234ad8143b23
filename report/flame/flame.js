// Zoom and search for a flame graph. The picture is complete without this script, which is
// embedded in a CDATA section and reads all that it needs from the document.
"use strict";

/**
 * @typedef {object} Box
 * @property {SVGGElement} group
 * @property {SVGRectElement} rect
 * @property {SVGTextElement | null} text
 * @property {string} name
 * @property {number} left in percent of the whole
 * @property {number} width in percent of the whole
 * @property {number} row the distance from the root's row, in pixels
 */

const SVG = "http://www.w3.org/2000/svg";
const XHTML = "http://www.w3.org/1999/xhtml";
// As in report/flame/svg.c.
const MARGIN = 12;
const CHARACTER_WIDTH = 6.7;
const PADDING = 3;
const BASELINE = 12;
const WIDE = 3;

const picture = /** @type {SVGSVGElement} */ (document.querySelector("svg"));
const area = /** @type {SVGSVGElement} */ (document.querySelector("#frames"));
const details = /** @type {SVGTextElement} */ (document.querySelector("#details"));
const hint = "Click a frame to zoom in. Press / to search and Esc to reset.";

/**
 * @param {Element} element
 * @param {string} attribute
 */
function numberOf(element, attribute) {
  return parseFloat(element.getAttribute(attribute) ?? "0");
}

/** @returns {Box[]} the root first */
function readBoxes() {
  const rects = [...area.querySelectorAll("rect")];
  return rects.map((rect) => {
    const group = /** @type {SVGGElement} */ (rect.parentNode);
    return {
      group,
      rect,
      text: group.querySelector("text"),
      name: group.dataset.name ?? "",
      left: numberOf(rect, "x"),
      width: numberOf(rect, "width"),
      row: Math.abs(numberOf(rect, "y") - numberOf(rects[0], "y")),
    };
  });
}

const boxes = readBoxes();
const boxOf = new Map(boxes.map((box) => [/** @type {Element} */ (box.group), box]));
let zoomed = boxes[0];

/**
 * The start of a name that fits into so many pixels.
 * @param {string} name
 * @param {number} pixels
 */
function fit(name, pixels) {
  let room = Math.floor((pixels - 2 * PADDING) / CHARACTER_WIDTH);
  if (room < 3) return "";
  let kept = "";
  for (const character of name) {
    room -= character < "\u2e80" ? 1 : 2;
    if (room < 0) return [...kept].slice(0, -1).join("") + "\u2026";
    kept += character;
  }
  return kept;
}

/**
 * @param {Box} box
 * @param {number} left in percent of the view
 * @param {number} width
 * @param {number} viewPixels
 */
function place(box, left, width, viewPixels) {
  const pixels = (width / 100) * viewPixels;
  const label = fit(box.name, pixels);
  box.rect.setAttribute("x", `${left}%`);
  box.rect.setAttribute("width", `${width}%`);
  box.group.classList.toggle("wide", pixels >= WIDE);
  if (label && !box.text) {
    box.text = box.group.appendChild(document.createElementNS(SVG, "text"));
    box.text.setAttribute("y", `${numberOf(box.rect, "y") + BASELINE}`);
    box.text.setAttribute("dx", `${PADDING}`);
  }
  if (box.text) {
    box.text.setAttribute("x", `${left}%`);
    box.text.textContent = label;
  }
}

/**
 * Whether one box lies over the middle of another, which rounding cannot get wrong.
 * @param {Box} outer
 * @param {Box} inner
 */
function spans(outer, inner) {
  const middle = inner.left + inner.width / 2;
  return middle >= outer.left && middle <= outer.left + outer.width;
}

/** @param {Box} target */
function zoom(target) {
  zoomed = target;
  const pixels = numberOf(area, "width");
  const scale = 100 / target.width;
  for (const box of boxes) {
    const isAncestor = box.row < target.row && spans(box, target);
    const isInside = box.row >= target.row && spans(target, box);
    box.group.classList.toggle("ancestor", isAncestor);
    box.group.classList.toggle("outside", !isAncestor && !isInside);
    if (isAncestor) place(box, 0, 100, pixels);
    if (isInside) place(box, (box.left - target.left) * scale, box.width * scale, pixels);
  }
  reset.hidden = target === boxes[0];
}

/**
 * How much of the whole lies under any of these boxes, in percent.
 * @param {Box[]} some
 */
function coverage(some) {
  let covered = 0;
  let end = 0;
  for (const box of some.sort((a, b) => a.left - b.left)) {
    covered += Math.max(box.left + box.width - Math.max(box.left, end), 0);
    end = Math.max(end, box.left + box.width);
  }
  return covered;
}

/**
 * Capitals make a search exact in case. What is no regular expression is plain text.
 * @param {string} term
 * @returns {(name: string) => boolean}
 */
function matcher(term) {
  try {
    const pattern = new RegExp(term, term === term.toLowerCase() ? "i" : "");
    return (name) => pattern.test(name);
  } catch {
    return (name) => name.includes(term);
  }
}

/** @param {string} term */
function search(term) {
  const matches = matcher(term);
  const found = boxes.filter((box) =>
    box.group.classList.toggle("match", term !== "" && box !== boxes[0] && matches(box.name)),
  );
  input.value = term;
  const bound = document.querySelector("[data-partial]") ? "at least " : "";
  matched.textContent = term && `Matched: ${bound}${coverage(found).toFixed(1)}%`;
}

const controls = picture.appendChild(document.createElementNS(SVG, "foreignObject"));
const bar = controls.appendChild(document.createElementNS(XHTML, "div"));

/** @param {string} tag */
function addControl(tag) {
  return bar.appendChild(document.createElementNS(XHTML, tag));
}

const matched = Object.assign(addControl("span"), { id: "matched" });
const reset = Object.assign(addControl("button"), { id: "reset", textContent: "Reset zoom" });
const input = Object.assign(addControl("input"), {
  id: "search",
  type: "search",
  value: "",
  placeholder: "Search (regex)",
  ariaLabel: "Search",
  spellcheck: false,
});

function resize() {
  if (picture.dataset.fluid !== undefined && picture === document.firstElementChild) {
    picture.removeAttribute("viewBox");
    picture.setAttribute("width", "100%");
    area.setAttribute("width", `${Math.max(picture.clientWidth - 2 * MARGIN, 1)}`);
    zoom(zoomed);
  }
  const width = Math.min(numberOf(area, "width"), 400);
  controls.setAttribute("x", `${MARGIN + numberOf(area, "width") - width}`);
  controls.setAttribute("width", `${width}`);
}

/** @param {Event} event */
function boxAt(event) {
  return boxOf.get(/** @type {Element} */ (event.target).closest("g") ?? area);
}

/** @param {KeyboardEvent} event */
function press(event) {
  const finds = event.key === "/" || (event.key === "f" && (event.ctrlKey || event.metaKey));
  if (event.key === "Escape") {
    search("");
    zoom(boxes[0]);
    input.blur();
  } else if (finds && event.target !== input) {
    event.preventDefault();
    input.focus();
  }
}

reset.hidden = true;
controls.id = "controls";
controls.setAttribute("y", "8");
controls.setAttribute("height", "28");
details.textContent = hint;
area.addEventListener("click", (event) => zoom(boxAt(event) ?? zoomed));
area.addEventListener("mouseover", (event) => {
  details.textContent = boxAt(event)?.group.querySelector("title")?.textContent ?? hint;
});
area.addEventListener("mouseleave", () => (details.textContent = hint));
reset.addEventListener("click", () => zoom(boxes[0]));
input.addEventListener("input", () => search(input.value));
window.addEventListener("keydown", press);
window.addEventListener("resize", resize);
resize();
search(new URLSearchParams(location.search).get("s") ?? "");
// The top of a tall graph is nearly blank, so it opens at its root.
if (picture === document.firstElementChild) {
  const below = boxes[0].rect.getBoundingClientRect().bottom > window.innerHeight;
  if (below) details.scrollIntoView({ block: "end" });
}
