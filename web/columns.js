// Columns that several tables have.
import { frameLabel, h, meter } from "./dom.js";
import { formatOf, percent, signed } from "./format.js";
import { numberColumn } from "./table.js";

/** @import {Frame, Func, Head, Spread} from "./types.js" */
/** @import {Column} from "./table.js" */

/** @returns {Column<Frame>} */
export function functionColumn() {
  return {
    title: "Function",
    order: (frame) => frame.name,
    cell: (frame) =>
      h("span", "line", frameLabel(frame), frame.waits && h("span", "badge", "waits")),
  };
}

/**
 * A value, with its share of `whole` as a number and a bar.
 * @template Row
 * @param {string} title @param {(row: Row) => number | undefined} value @param {string} unit @param {number} whole
 */
export function shareColumn(title, value, unit, whole) {
  const format = formatOf(unit);
  const cell = (/** @type {number} */ number) =>
    h("span", "share", format(number), meter(percent(number, whole), Math.abs(number / whole)));
  return numberColumn(title, value, cell, 168);
}

/**
 * A difference, with its sign and colour.
 * @template Row
 * @param {string} title @param {(row: Row) => number | null} value @param {string} unit
 */
export function changeColumn(title, value, unit) {
  const format = formatOf(unit);
  const cell = (/** @type {number} */ number) =>
    h("span", number > 0 ? "grew" : number < 0 ? "shrank" : "", signed(format(number), number));
  return numberColumn(title, value, cell, 110);
}

/** None where all ranks are equal. @param {Spread} [spread] */
export const highestRank = (spread) =>
  spread && spread.min !== spread.max ? spread.max_rank : null;

/** Of self values over ranks. @param {Head} head @returns {Column<Func>[]} */
export function spreadColumns(head) {
  const format = formatOf(head.unit);
  if (head.population < 2) return [];
  return [
    numberColumn("Min self", (row) => row.spread?.min, format, 90),
    numberColumn("Mean self", (row) => row.self / head.population, format, 96),
    numberColumn("Max self", (row) => row.spread?.max, format, 90),
    numberColumn("On rank", (row) => highestRank(row.spread), String, 80),
  ];
}
