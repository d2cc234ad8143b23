// The table and the stats of what memray saw allocated.
import { amend, searchOf } from "./router.js";
import { shareColumn } from "./columns.js";
import { card, figures, fill, frameLabel, h, searchBox } from "./dom.js";
import { bytes, count, finderOf, placed, plural } from "./format.js";
import { Table, numberColumn } from "./table.js";

/** @import {Answers, HeldStack, Holding, Scene} from "./types.js" */
/** @import {Listing} from "./table.js" */

const lineColumn = () => ({
  title: "Line",
  order: (/** @type {Holding} */ row) => row.name,
  cell: (/** @type {Holding} */ row) => row.name && frameLabel(placed(row)),
});
const allocationsColumn = () =>
  numberColumn(
    "Allocations",
    (/** @type {{allocations: number}} */ row) => row.allocations,
    count,
    110,
  );

/** @param {HeldStack} row */
function callersOf({ stack }) {
  const callers = stack.slice(-21, -1).reverse();
  return h(
    "span",
    { class: "place", title: callers.join("\n") },
    callers.map((frame) => frame.replace(/ \(.*\)$/, "")).join(" ‹ "),
  );
}

export class MemoryTable {
  #search = searchBox("Filter", (search) => amend({ search }, true));
  #status = h("span", "status");
  /** @type {Table<HeldStack>} */
  #table = new Table("Stacks that hold memory", {
    key: (row) => `${row.thread} ${row.stack}`,
    sort: (sort) => amend({ sort }, true),
  });
  element = h(
    "div",
    "pane",
    h("div", "toolbar", this.#search.element, this.#status),
    this.#table.element,
  );

  /** @param {Scene} scene */
  async show({ ask, query, split }) {
    const search = searchOf(query);
    this.#search.set(search);
    const answer = await ask("memory-table", { leaks: query.has("leaks"), split, metric: null });
    const held = answer.rows.reduce((sum, row) => sum + row.bytes, 0);
    fill(
      this.#status,
      `${held < answer.total ? "The largest " : ""}${plural(answer.rows.length, "stack")}, with ${bytes(held)} of ${bytes(answer.total)}`,
    );
    this.#table.set({
      rows: answer.rows.filter((row) =>
        row.stack.some((frame) => frame.toLowerCase().includes(search.toLowerCase())) ||
        (row.name && finderOf(search)(placed(row))),
      ),
      subject: search,
      none: held < answer.total ? "None among the largest stacks." : undefined,
      sort: query.get("sort") ?? "Size",
      columns: [
        lineColumn(),
        { title: "Called from", cell: callersOf },
        split && {
          title: "Thread",
          width: 170,
          order: (row) => row.thread ?? "",
          cell: (row) => row.thread,
        },
        shareColumn("Size", (row) => row.bytes, "bytes", answer.total),
        allocationsColumn(),
        answer.ranks > 1 && numberColumn("Max", (row) => row.max, bytes),
        answer.ranks > 1 &&
          numberColumn("On rank", (row) => (row.min === row.max ? null : row.max_rank), String, 80),
      ],
    });
  }
}

/** @param {Answers["memory-stats"]["all"]} all */
function statsNotes(all) {
  if (!all)
    return [
      "Allocators, sizes and freed allocations are not known: they need captures that were neither aggregated nor converted.",
    ];
  return [
    all.ranks_left_out > 0 &&
      `The figures of all allocations leave out ${plural(all.ranks_left_out, "rank")} with only an aggregated capture.`,
    all.sizes_rounded && "Some sizes are rounded by up to 0.2%.",
  ];
}

export class MemoryStats {
  #facts = h("div", "facts");
  #grid = h("div", "grid");
  /** @type {Map<string, Table<any>>} */
  #tables = new Map();
  element = h("div", "scroll", h("div", "cards", this.#facts, this.#grid));

  /** @template Row @param {string} title @param {Listing<Row>} listing */
  #list(title, listing) {
    const table =
      this.#tables.get(title) ?? new Table(title, { key: (row) => JSON.stringify(row) });
    if (!this.#tables.has(title)) this.#grid.append(card(title, table.element));
    this.#tables.set(title, table);
    table.set(listing);
  }

  /** @param {Scene} scene */
  async show({ ask, query }) {
    const leaks = query.has("leaks");
    const stats = await ask("memory-stats", { leaks, metric: null });
    const { all } = stats;
    const size = shareColumn(
      "Size",
      (/** @type {Holding} */ row) => row.bytes,
      "bytes",
      stats.total,
    );
    fill(
      this.#facts,
      figures([
        [
          leaks ? "Leaked" : stats.upper_bound ? "Sum of the ranks' peaks, an upper bound" : "Peak",
          bytes(stats.total),
        ],
        ["In allocations", count(stats.allocations)],
        all && ["Ever allocated", bytes(all.bytes)],
        all && ["All allocations", count(all.allocations)],
      ]),
      ...statsNotes(all).map((note) => note && h("p", "note", note)),
    );
    this.#list("Lines that hold most", {
      rows: stats.lines_by_bytes,
      columns: [lineColumn(), size, allocationsColumn()],
    });
    this.#list("Lines with most allocations", {
      rows: stats.lines_by_count,
      columns: [lineColumn(), size, allocationsColumn()],
    });
    this.#list("Ranks that hold most", {
      rows: stats.per_rank,
      columns: [
        { title: "Rank", width: 80, cell: (row) => `${row.state === "cut" ? "(cut) " : ""}${row.rank}` },
        { ...size, title: "The rank's total" },
        { ...lineColumn(), title: "Its largest line" },
        numberColumn("That line", (row) => row.line_bytes, bytes, 90),
      ],
    });
    if (!all) return;
    this.#list("Allocators", {
      rows: all.allocators,
      columns: [
        { title: "Allocator", cell: (row) => row.name },
        shareColumn("Allocations", (row) => row.allocations, "count", all.allocations),
      ],
    });
    this.#list("Sizes of all allocations", {
      rows: all.histogram,
      columns: [
        { title: "Size", cell: (row) => `${bytes(row.min_bytes)} to ${bytes(row.max_bytes)}` },
        shareColumn("Allocations", (row) => row.count, "count", all.allocations),
      ],
    });
  }
}
