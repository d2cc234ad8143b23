// A sortable table that makes elements only for the rows in sight.
import { onKeys } from "./canvas.js";
import { fill, h } from "./dom.js";

/** @import {Child} from "./dom.js" */

const TABLE_ROW = 28; // pixels, as in page.css
const LEAST_TEXT_WIDTH = 140;
const SPARE_ROWS = 8; // above and below those in sight

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [order]  numbers sort downwards at first
 * @property {number} [width]  in pixels, for numbers; without it, text that takes the rest
 */

/**
 * @template Row
 * @typedef {object} Listing
 * @property {(Column<Row> | false | undefined)[]} columns
 * @property {Row[]} rows
 * @property {string | null} [sort]  a column's title, after a "-" for the other direction
 * @property {string | null} [selected]  a key; if it is not given, the selection stays
 * @property {string} [none]  what to say if there are no rows
 */

/** @template Row */
export class Table {
  /** @type {Row[]} */
  rows = [];
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {string | null} */
  selected = null;
  /** @type {string | null} the selection that the last listing named */
  #given = null;
  #head = h("div", { class: "row head", role: "row" });
  #body = h("div", { class: "rows", role: "rowgroup" });
  #none = h("p", "none");

  /**
   * @param {string} label
   * @param {object} how
   * @param {(row: Row) => string} how.key
   * @param {(row: Row) => void} [how.open]  on a click or Enter
   * @param {(sort: string) => void} [how.sort]
   * @param {(row: Row) => Record<string, string>} [how.attributes]
   * @param {Record<string, (row: Row) => void>} [how.keys]
   */
  constructor(label, how) {
    this.how = how;
    this.element = h(
      "div",
      { class: "table", role: how.keys ? "treegrid" : "grid", "aria-label": label },
      this.#head,
      this.#body,
      this.#none,
    );
    this.element.classList.toggle("clickable", Boolean(how.open));
    this.element.addEventListener("scroll", () => this.#render());
    new ResizeObserver(() => this.#render()).observe(this.element);
    this.#body.addEventListener("click", (event) => this.#click(event));
    const page = () => Math.floor(this.element.clientHeight / TABLE_ROW) - 1;
    const onRow = (/** @type {((row: Row) => void) | undefined} */ action) => () => {
      if (this.#index() >= 0) action?.(this.rows[this.#index()]);
    };
    onKeys(this.element, {
      ArrowDown: () => this.moveTo(this.#index() + 1),
      ArrowUp: () => this.moveTo(this.#index() - 1),
      PageDown: () => this.moveTo(this.#index() + page()),
      PageUp: () => this.moveTo(this.#index() - page()),
      Home: () => this.moveTo(0),
      End: () => this.moveTo(Infinity),
      Enter: onRow(how.open),
      ...Object.fromEntries(
        Object.entries(how.keys ?? {}).map(([key, action]) => [key, onRow(action)]),
      ),
    });
  }

  /** @param {Listing<Row>} listing */
  set({ columns, rows, sort, selected, none }) {
    this.#columns = columns.filter((column) => !!column);
    const sorted = this.#columns.find((column) => column.title === sort?.replace(/^-/, ""));
    const order = sorted?.order;
    const falls =
      Boolean(order && rows.length && typeof order(rows[0]) === "number") !==
      Boolean(sort?.startsWith("-"));
    /** @type {(a: number | string, b: number | string) => number} */
    const compare = (a, b) => (a < b ? -1 : Number(a > b)) * (falls ? -1 : 1);
    this.rows = order ? [...rows].sort((a, b) => compare(order(a), order(b))) : rows;
    const widths = this.#columns.map((column) =>
      column.width ? `${column.width}px` : `minmax(${LEAST_TEXT_WIDTH}px, 1fr)`,
    );
    this.element.style.setProperty("--columns", widths.join(" "));
    // With min-content instead, the browser would lay out each row twice.
    const least = this.#columns.reduce((sum, column) => sum + (column.width || LEAST_TEXT_WIDTH), 0);
    this.element.style.setProperty("--least", `${least}px`);
    this.element.ariaRowCount = String(rows.length + 1);
    this.#body.style.height = `${rows.length * TABLE_ROW}px`;
    fill(
      this.#head,
      ...this.#columns.map((column) => this.#heading(column, column === sorted, falls, sort)),
    );
    fill(this.#none, !rows.length && (none ?? "None."));
    const isNew = selected !== undefined && selected !== this.#given;
    if (isNew) this.selected = this.#given = selected;
    if (isNew && this.#index() >= 0) this.moveTo(this.#index());
    else this.#render();
  }

  /** Selects a row, and brings it into sight. @param {number} wanted */
  moveTo(wanted) {
    if (!this.rows.length) return;
    const index = Math.min(Math.max(wanted, 0), this.rows.length - 1);
    this.selected = this.how.key(this.rows[index]);
    const { scrollTop, clientHeight } = this.element;
    this.element.scrollTop = Math.min(
      Math.max(scrollTop, (index + 2) * TABLE_ROW - clientHeight),
      index * TABLE_ROW,
    );
    this.#render();
  }

  #index() {
    return this.selected === null
      ? -1
      : this.rows.findIndex((row) => this.how.key(row) === this.selected);
  }

  /** By position, since a live update may replace the row between press and release. @param {MouseEvent} event */
  #click(event) {
    const index = Math.floor((event.clientY - this.#body.getBoundingClientRect().top) / TABLE_ROW);
    const isControl = event.target instanceof Element && event.target.closest("a, input");
    if (isControl || !this.rows[index]) return;
    this.moveTo(index);
    this.how.open?.(this.rows[index]);
  }

  /** @param {Column<Row>} column @param {boolean} isSorted @param {boolean} falls @param {string | null} [sort] */
  #heading(column, isSorted, falls, sort) {
    const cell = h("div", { class: column.width ? "number" : "", role: "columnheader" });
    if (isSorted) cell.ariaSort = falls ? "descending" : "ascending";
    if (!column.order || !this.how.sort) {
      cell.append(column.title);
      return cell;
    }
    const next = sort === column.title ? `-${column.title}` : column.title;
    const sorter = h("button", { type: "button", value: next }, column.title);
    sorter.addEventListener("click", () => {
      this.element.scrollTop = 0;
      this.how.sort?.(next);
    });
    cell.append(sorter);
    return cell;
  }

  #render() {
    const top = Math.floor(this.element.scrollTop / TABLE_ROW);
    const first = Math.max(top - SPARE_ROWS, 0);
    const end = top + Math.ceil((this.element.clientHeight || innerHeight) / TABLE_ROW) + SPARE_ROWS;
    const rows = this.rows.slice(first, end).map((row, i) => {
      const cells = this.#columns.map((column) =>
        h("div", { class: column.width ? "number" : "", role: "gridcell" }, column.cell(row)),
      );
      const element = h(
        "div",
        { class: "row", role: "row", ...this.how.attributes?.(row) },
        ...cells,
      );
      element.ariaSelected = String(this.how.key(row) === this.selected);
      element.ariaRowIndex = String(first + i + 2);
      element.style.top = `${(first + i) * TABLE_ROW}px`;
      return element;
    });
    fill(this.#body, ...rows);
  }
}

/**
 * @template Row
 * @param {string} title @param {(row: Row) => number | null | undefined} value
 * @param {(value: number) => Child} format @param {number} width
 * @returns {Column<Row>}
 */
export function numberColumn(title, value, format, width = 96) {
  return {
    title,
    width,
    order: (row) => value(row) ?? -Infinity,
    cell(row) {
      const number = value(row);
      return typeof number === "number" && format(number);
    },
  };
}
