// A sortable table that makes elements only for the rows in sight.
import { onKeys } from "./canvas.js";
import { fill, h } from "./dom.js";

/** @import {Child} from "./dom.js" */

const TABLE_ROW = 28; // pixels, as in page.css
const LEAST_TEXT_WIDTH = 170;
const ROW_PADDING = 16;
const LEAST_COLUMNS = 2;
const NATURAL_ORDER = new Intl.Collator("en", { numeric: true });
const SPARE_ROWS = 8; // above and below those in sight

/**
 * @template Row
 * @typedef {object} Column
 * @property {string} title
 * @property {(row: Row) => Child} cell
 * @property {(row: Row) => number | string} [order]  numbers sort downwards at first
 * @property {number} [width]  in pixels, for numbers; without it, text that takes the rest
 * @property {number} [least]  the pixels that such text needs
 */

/**
 * @template Row
 * @typedef {object} Listing
 * @property {(Column<Row> | false | undefined)[]} columns
 * @property {Row[]} rows
 * @property {string | null} [sort]  a column's title, after a "-" for the other direction
 * @property {string | null} [selected]  a key; if it is not given, the selection stays
 * @property {string} [subject]  a filter, or what the rows belong to; another starts at the top
 * @property {string} [none]  what to say if there are no rows
 */

/** @template Row */
export class Table {
  /** @type {Row[]} */
  rows = [];
  /** @type {Column<Row>[]} */
  #columns = [];
  /** @type {Listing<Row>} */
  #listing = { columns: [], rows: [] };
  #falls = false;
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
   * @param {(row: Row) => void} [how.select]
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
    new ResizeObserver(() => this.#layOut()).observe(this.element);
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
  set(listing) {
    const { rows, sort, selected, none, subject } = listing;
    const isSameList = subject === this.#listing.subject && sort === this.#listing.sort;
    const place = this.#index() * TABLE_ROW - this.element.scrollTop;
    const wasInSight = this.#index() >= 0 && place >= 0 && place < this.element.clientHeight - TABLE_ROW;
    if (subject !== this.#listing.subject) this.element.scrollTop = 0;
    this.#listing = listing;
    const order = this.#sortedColumn()?.order;
    this.#falls =
      Boolean(order && rows.length && typeof order(rows[0]) === "number") !==
      Boolean(sort?.startsWith("-"));
    /** @type {(a: number | string, b: number | string) => number} */
    const compare = (a, b) =>
      (typeof a === "string" ? NATURAL_ORDER.compare(a, String(b)) : a < Number(b) ? -1 : Number(a > Number(b))) *
      (this.#falls ? -1 : 1);
    this.rows = order ? [...rows].sort((a, b) => compare(order(a), order(b))) : rows;
    this.element.ariaRowCount = String(rows.length + 1);
    this.#body.style.height = `${rows.length * TABLE_ROW}px`;
    fill(this.#none, !rows.length && (none ?? "None."));
    const isNew = Boolean(selected) && selected !== this.#given;
    if (selected !== undefined) this.#given = selected;
    if (isNew) this.selected = this.#given;
    this.#layOut();
    if (this.#index() >= 0 && (isNew || (wasInSight && isSameList))) this.moveTo(this.#index());
  }

  #sortedColumn() {
    const { columns, sort } = this.#listing;
    return columns.filter((column) => !!column).find(({ title }) => title === sort?.replace(/^-/, ""));
  }

  /** The last columns give way where there is no room, so that none is cut. */
  #layOut() {
    const sorted = this.#sortedColumn();
    const columns = (this.#columns = this.#listing.columns.filter((column) => !!column));
    const widthOf = (/** @type {Column<Row>} */ column) => column.width ?? column.least ?? LEAST_TEXT_WIDTH;
    const least = () => columns.reduce((sum, column) => sum + widthOf(column), 0);
    const room = (this.element.clientWidth || Infinity) - ROW_PADDING;
    while (least() > room && columns.length > LEAST_COLUMNS)
      columns.splice(columns.at(-1) === sorted ? -2 : -1, 1);
    const widths = columns.map((column) =>
      column.width ? `${column.width}px` : `minmax(${widthOf(column)}px, 1fr)`,
    );
    this.element.style.setProperty("--columns", widths.join(" "));
    // With min-content instead, the browser would lay out each row twice.
    this.element.style.setProperty("--least", `${least()}px`);
    fill(
      this.#head,
      ...columns.map((column) => this.#heading(column, column === sorted, this.#falls, this.#listing.sort)),
    );
    this.#render();
  }

  /** Selects a row, and brings it into sight. @param {number} wanted */
  moveTo(wanted) {
    if (!this.rows.length) return;
    const index = Math.min(Math.max(wanted, 0), this.rows.length - 1);
    this.selected = this.how.key(this.rows[index]);
    this.how.select?.(this.rows[index]);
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
