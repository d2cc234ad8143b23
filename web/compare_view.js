// What grew and shrank since another run.
import { addressOf, amend, currentAddress, navigate, searchOf, viewAddress } from "./router.js";
import { changeColumn, functionColumn } from "./columns.js";
import { fill, h, link, searchBox } from "./dom.js";
import { count, finderOf, formatOf, growth } from "./format.js";
import { Table, numberColumn } from "./table.js";

/** @import {Change, Scene} from "./types.js" */

export class CompareView {
  #search = searchBox("Filter", (search) => amend({ search }, true));
  #status = h("span", "status");
  /** @type {Table<Change>} */
  #table = new Table("Changes", {
    key: (row) => row.id,
    open: (row) => this.#open(row),
    sort: (sort) => amend({ sort }, true),
  });
  element = h(
    "div",
    "pane",
    h("div", "toolbar", this.#search.element, this.#status),
    this.#table.element,
  );

  /** A function that is gone opens in the earlier run. @param {Change} row */
  #open({ id, name, after }) {
    const { query } = currentAddress();
    const parameters = { function: id, search: name, metric: query.get("metric") };
    navigate(after ? viewAddress("functions", parameters) : addressOf(query.get("base") ?? "", "functions", parameters));
  }

  /** @param {Scene} scene */
  async show({ query, ask, run }) {
    const base = query.get("base") ?? "";
    const search = searchOf(query);
    this.#search.set(search);
    const diff = await ask("diff", { base });
    const format = formatOf(diff.unit);
    fill(
      this.#status,
      `${diff.per_rank ? "The mean of one rank" : "The total"} went from ${format(diff.before)} in ${base} to ${format(diff.after)} in ${run}: `,
      h("b", "", growth(diff.before, diff.after)),
      ". ",
      diff.found > diff.functions.length &&
        `These are the ${count(diff.functions.length)} largest changes of ${count(diff.found)}. `,
      link(addressOf(base, "compare", { base: run, metric: query.get("metric") }), "Swap them"),
    );
    this.#table.set({
      rows: diff.functions.filter(finderOf(search)),
      sort: query.get("sort"),
      subject: search,
      none: diff.found ? "No function matches the filter." : "No function has changed.",
      columns: [
        functionColumn(),
        numberColumn("Self before", (row) => row.before, format, 120),
        numberColumn("Self after", (row) => row.after, format, 120),
        changeColumn("Change", (row) => row.change, diff.unit),
        {
          title: "Growth",
          width: 110,
          order: (row) => row.change / row.before || 0,
          cell: (row) => growth(row.before, row.after),
        },
      ],
    });
  }
}
