// Draws a call tree as boxes, the root at the top. Only the rows in sight are drawn.
import { drawing, hideTip, ink, onKeys, shortened, showTip } from "./canvas.js";
import { h } from "./dom.js";
import { pathTo } from "./nodes.js";

/** @import {TreeNode} from "./nodes.js" */

const BOX_HEIGHT = 20;
const THINNEST_BOX = 0.6; // pixels

/** @param {CanvasRenderingContext2D} pen */
function hatching(pen) {
  const tile = h("canvas", { width: "7", height: "7" });
  const small = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
  small.fillStyle = ink("hatch");
  for (let i = 0; i < 7; i++) small.fillRect(i, 6 - i, 1, 1);
  return pen.createPattern(tile, "repeat") ?? "transparent";
}

export class FlameCanvas {
  /** @type {TreeNode | null} the node that has the whole width */
  focus = null;
  /** @type {TreeNode | null} */
  selected = null;
  /** @type {(node: TreeNode) => string} */
  colour = () => "";
  /** @type {((node: TreeNode) => boolean) | null} */
  matches = null;
  /** How many frames beneath the root are left out. */
  skipped = 0;
  /** @type {{node: TreeNode, left: number, right: number}[]} */
  #boxes = [];
  #extent = h("div", "extent");

  /**
   * @param {object} on
   * @param {(node: TreeNode) => void} on.zoom
   * @param {() => void} on.select
   * @param {(node: TreeNode) => string[]} on.describe
   */
  constructor(on) {
    this.on = on;
    const { canvas, draw } = drawing("Flame graph", (pen, width, height) =>
      this.#paint(pen, width, height),
    );
    this.draw = draw;
    this.element = h(
      "div",
      { class: "flame", "aria-label": "Flame graph; the arrow keys move and Enter zooms" },
      canvas,
      this.#extent,
    );
    this.element.addEventListener("scroll", draw);
    canvas.addEventListener("mousemove", (event) => {
      const node = this.#nodeAt(event);
      canvas.classList.toggle("clickable", Boolean(node));
      if (node) showTip(event, node.frame.name, ...on.describe(node));
      else hideTip();
    });
    canvas.addEventListener("click", (event) => this.#zoom(this.#nodeAt(event)));
    onKeys(this.element, {
      ArrowUp: () => this.#select(this.selected?.parent),
      ArrowDown: () => this.#select(this.#below()),
      ArrowLeft: () => this.#select(this.#beside(-1)),
      ArrowRight: () => this.#select(this.#beside(1)),
      Enter: () => this.#zoom(this.selected),
      Backspace: () => this.#zoom(this.focus?.parent),
      Escape: () => this.#zoom(this.focus && pathTo(this.focus)[0]),
    });
  }

  /** Scrolls so that a row has most of the height beneath it. @param {TreeNode} node */
  lift(node) {
    this.element.scrollTop = node.depth * BOX_HEIGHT - this.element.clientHeight / 3;
  }

  /** Scrolls so that a row and a few beneath it are in sight. @param {TreeNode} node */
  #reveal(node) {
    const { scrollTop, clientHeight } = this.element;
    const top = node.depth * BOX_HEIGHT;
    if (top < scrollTop || top > scrollTop + clientHeight - 4 * BOX_HEIGHT) this.lift(node);
  }

  /** @param {TreeNode | null | undefined} node */
  #select(node) {
    if (!node) return;
    this.selected = node;
    this.on.select();
    this.#reveal(node);
    this.draw();
  }

  /** @param {TreeNode | null | undefined} node */
  #zoom(node) {
    if (!node) return;
    hideTip();
    this.selected = node;
    this.on.select();
    this.on.zoom(node);
  }

  #below() {
    const depth = (this.selected?.depth ?? -1) + 1;
    return (this.focus && pathTo(this.focus)[depth]) || this.selected?.children[0];
  }

  /** @param {number} step */
  #beside(step) {
    const row = this.#boxes
      .filter(({ node }) => node.depth === this.selected?.depth)
      .sort((a, b) => a.left - b.left);
    return row[row.findIndex(({ node }) => node === this.selected) + step]?.node;
  }

  /** @param {MouseEvent} event */
  #nodeAt({ offsetX, offsetY }) {
    const depth = Math.floor((offsetY + this.element.scrollTop) / BOX_HEIGHT);
    return this.#boxes.find(
      ({ node, left, right }) => node.depth === depth && left <= offsetX && offsetX < right,
    )?.node;
  }

  /** @param {TreeNode} focus @param {number} width */
  #layOut(focus, width) {
    const scale = width / (focus.weight || 1);
    this.#boxes = pathTo(focus).map((node) => ({ node, left: 0, right: width }));
    for (let i = focus.depth; i < this.#boxes.length; i++) {
      for (const node of this.#boxes[i].node.children) {
        if (node.weight * scale < THINNEST_BOX) break;
        const left = (node.start - focus.start) * scale;
        this.#boxes.push({ node, left, right: left + node.weight * scale });
      }
    }
    return scale;
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height */
  #paint(pen, width, height) {
    const { focus } = this;
    if (!focus) return;
    const scale = this.#layOut(focus, width);
    const rows = this.#boxes[this.#boxes.length - 1].node.depth + 3;
    this.#extent.style.height = `${Math.max(rows * BOX_HEIGHT - height, 0)}px`;
    const [text, found, rest] = ["box-text", "found", "line"].map(ink);
    const hatch = this.#boxes.some(({ node }) => node.estimated) ? hatching(pen) : "";
    const { scrollTop } = this.element;
    for (const { node, left, right } of this.#boxes) {
      const y = node.depth * BOX_HEIGHT - scrollTop;
      if (y < -2 * BOX_HEIGHT || y > height) continue;
      const wide = right - left > 3 ? right - left - 1 : right - left;
      const isFound = this.matches?.(node);
      const alpha = isFound ? 1 : this.matches ? 0.3 : node.depth < focus.depth ? 0.5 : 1;
      pen.globalAlpha = alpha;
      pen.fillStyle = isFound ? found : this.colour(node);
      pen.fillRect(left, y, wide, BOX_HEIGHT - 1);
      if (node.estimated && wide > 2) {
        pen.fillStyle = hatch;
        pen.fillRect(left, y, wide, BOX_HEIGHT - 1);
      }
      if (alpha < 1) pen.globalAlpha = 0.7;
      if (wide > 24) {
        pen.fillStyle = text;
        const gap =
          node.depth === 1 && this.skipped
            ? `… ${this.skipped.toLocaleString("en")} more frames, then `
            : "";
        this.#paintLabel(pen, gap + node.frame.name, node.frame.place, left + 4, y, wide - 8);
      }
      if (node.depth >= focus.depth) this.#paintRest(pen, node, left, y, scale, rest);
    }
    pen.globalAlpha = 1;
    const marked = this.#boxes.find(({ node }) => node === this.selected);
    if (!marked) return;
    pen.strokeStyle = ink("text");
    pen.lineWidth = 2;
    pen.strokeRect(
      marked.left + 1,
      marked.node.depth * BOX_HEIGHT - scrollTop + 1,
      Math.max(marked.right - marked.left - 3, 1),
      BOX_HEIGHT - 3,
    );
  }

  /**
   * @param {CanvasRenderingContext2D} pen @param {string} name @param {string} place
   * @param {number} x @param {number} y @param {number} room
   */
  #paintLabel(pen, name, place, x, y, room) {
    const shown = shortened(pen, name, room);
    pen.fillText(shown, x, y + BOX_HEIGHT / 2);
    const taken = pen.measureText(shown).width + 10;
    if (shown !== name || taken + pen.measureText(place).width > room) return;
    pen.globalAlpha *= 0.65;
    pen.fillText(place, x + taken, y + BOX_HEIGHT / 2);
  }

  /**
   * A low bar for the callees that are too small or not loaded, which would look like self value.
   * @param {CanvasRenderingContext2D} pen @param {TreeNode} node @param {number} left
   * @param {number} y @param {number} scale @param {string} colour
   */
  #paintRest(pen, node, left, y, scale, colour) {
    let taken = 0;
    let lacksSome = Boolean(node.more);
    for (const child of node.children)
      if (child.weight * scale >= THINNEST_BOX) taken += child.weight;
      else lacksSome = true;
    const wide = (node.weight - node.self - taken) * scale;
    if (wide < 1 || !lacksSome) return;
    pen.fillStyle = colour;
    pen.fillRect(left + taken * scale, y + BOX_HEIGHT, wide, BOX_HEIGHT / 2);
  }
}
