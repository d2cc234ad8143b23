// The heat map, and one rank beside the mean.
import { amend, openFunction } from "./router.js";
import { ink } from "./canvas.js";
import { changeColumn, functionColumn } from "./columns.js";
import { closeButton, emptyState, figures, fill, h, swatch } from "./dom.js";
import { LeftOut } from "./file_source.js";
import { formatOf, growth, rankName, ranksIn } from "./format.js";
import { HeatMap } from "./heat_map.js";
import { Table, numberColumn } from "./table.js";

/** @import {Balance, Func, Heat, RankDetails, Scene, Thread} from "./types.js" */
/** @typedef {Func & {own: number | null, mean: number}} Beside */

const MOST_GAPS = 65536;

/** Ranks that wait for each other have equal totals, so work comes first. @param {Balance} balance @param {number} rank */
function figuresOfRank({ rows, unit, clock }, rank) {
  const format = formatOf(unit);
  const own = rows.find((row) => row.rank === rank);
  /** @type {(title: string, part: (row: Balance["rows"][number]) => number) => [string, string] | undefined} */
  const beside = (title, part) => {
    const known = rows.map(part).filter(Number.isFinite);
    const mean = known.reduce((sum, value) => sum + value, 0) / known.length;
    if (!own || Number.isNaN(part(own))) return own && [title, "unknown"];
    return [title, `${format(part(own))} (mean ${format(mean)}, ${growth(mean, part(own))})`];
  };
  return figures([
    clock && beside("Work", (row) => (row.waiting === null ? NaN : row.work)),
    own?.blocked !== undefined && beside("Blocked", (row) => row.blocked ?? NaN),
    own?.ready !== undefined && beside("No core", (row) => row.ready ?? NaN),
    clock && beside("Waiting", (row) => row.waiting ?? NaN),
    beside("Total", (row) => row.total),
  ]);
}

/**
 * An offline file may lack a rank's details, and then has its values of the heat map's functions.
 * @param {Heat} heat @param {Heat["rows"][number]} row @param {RankDetails | null} details
 */
function valuesOfRank(heat, row, details) {
  const found = details?.rows.find((each) => each.rank === row.rank);
  /** @type {[Func, number | null][]} */
  const pairs =
    details && found
      ? found.values.map(([at, value]) => [details.functions[at], value])
      : heat.functions.map((frame, i) => [frame, row.values[i]]);
  const rows = pairs.map(([frame, own]) => ({ ...frame, own, mean: frame.self / heat.population }));
  const threads = (found?.threads ?? []).map((thread) => ({
    ...thread,
    frame: details?.functions[thread.function ?? -1],
  }));
  return { rows, threads, isLeftOut: !found };
}

export class RanksView {
  #map = new HeatMap((rank, replaces) => amend({ rank }, replaces), openFunction);
  #legend = h("div", "legend");
  #number = h("input", { type: "number", min: "0", placeholder: "number", "aria-label": "Rank" });
  #title = h("div");
  /** @type {Table<Beside>} */
  #table = new Table("The rank beside the mean", {
    key: (row) => row.id,
    open: openFunction,
    sort: (sort) => amend({ sort }, true),
  });
  /** @type {Table<Thread & {frame?: Func}>} */
  #threads = new Table("Threads and workers", {
    key: (row) => row.name,
    open: ({ frame }) => frame && openFunction(frame),
  });
  #threadSection = h("section", "threads", this.#threads.element);
  #panel = h(
    "aside",
    { class: "panel tall", "aria-label": "Rank" },
    closeButton(() => amend({ rank: null })),
    this.#title,
    this.#threadSection,
    this.#table.element,
  );
  #toolbar = h(
    "div",
    "toolbar",
    this.#legend,
    h("span", "gap"),
    h("label", "field", "Rank", this.#number),
  );
  #pane = h("div", "pane", this.#toolbar, h("div", "scroll", this.#map.element));
  #alone = emptyState(
    "No ranks to compare",
    "This run is one rank, or its ranks were already added up. Give the ranks' own dumps, or a .pcprof file.",
  );
  element = h("div", "split", this.#alone, this.#pane, this.#panel);

  constructor() {
    this.#alone.hidden = this.#panel.hidden = true;
    this.#number.addEventListener("change", () => amend({ rank: this.#number.value }));
  }

  /** @param {Scene} scene */
  async show({ ask, query, summary }) {
    const [heat, balance] = await Promise.all([ask("heat"), ask("balance")]);
    const isAlone = heat.population < 2;
    const rank = query.get("rank") ?? (isAlone && heat.rows.length ? String(heat.rows[0].rank) : null);
    const selected = heat.rows.findIndex((row) => String(row.rank) === rank);
    this.#pane.hidden = isAlone;
    this.#alone.hidden = !isAlone;
    this.#panel.hidden = rank === null;
    if (document.activeElement !== this.#number) this.#number.value = rank ?? "";
    const { empty, unreadable } = summary.info;
    const absent = [summary.missing, empty, unreadable].flatMap((list) => ranksIn(list, MOST_GAPS));
    if (!isAlone) this.#map.set(heat, selected, absent);
    fill(
      this.#legend,
      swatch(ink("accent"), "less"),
      swatch(ink("even"), "the median rank"),
      swatch(ink("hot"), `${formatOf(heat.unit)(this.#map.scale)} more`),
      heat.functions.some((frame) => frame.waits) && swatch(ink("muted"), "waits more"),
      heat.rows.some((row) => row.values.includes(null)) &&
        h("span", "", "blank: not known"),
      absent.length > 0 && h("span", "", "a gap: the rank has no data"),
    );
    this.#table.element.hidden = selected < 0;
    this.#threadSection.hidden ||= selected < 0;
    if (selected < 0) return fill(this.#title, h("p", "note", `There is no data of rank ${rank}.`));
    const details = await ask("rank-details", { rank }).catch((error) => {
      if (error instanceof LeftOut) return null;
      throw error;
    });
    this.#showRank(heat, balance, heat.rows[selected], details, query.get("sort"));
  }

  /** @param {Heat} heat @param {Balance} balance @param {Heat["rows"][number]} row @param {RankDetails | null} details @param {string | null} sort */
  #showRank(heat, balance, row, details, sort) {
    const format = formatOf(heat.unit);
    const { rows, threads, isLeftOut } = valuesOfRank(heat, row, details);
    fill(
      this.#title,
      h("h2", "", rankName(row)),
      figuresOfRank(balance, row.rank),
      isLeftOut && h("p", "note", "This file left out this rank's details, and has only the heat map's functions."),
    );
    this.#threadSection.hidden = !threads.length;
    // The only rank has nothing to show here but its threads.
    this.#table.element.hidden = heat.population < 2;
    this.#panel.hidden = heat.population < 2 && !threads.length;
    this.#threads.set({
      rows: threads,
      subject: String(row.rank),
      columns: [
        { title: "Thread or worker", least: 160, cell: (thread) => thread.name },
        numberColumn("Work", (thread) => thread.work, format, 76),
        { title: "Mostly in", least: 100, cell: ({ frame }) => frame?.name },
        numberColumn("Blocked", (thread) => thread.blocked, format, 76),
        numberColumn("Waiting", (thread) => thread.waiting, format, 76),
      ],
    });
    this.#table.set({
      rows,
      subject: String(row.rank),
      sort: sort ?? "Difference",
      columns: [
        functionColumn(),
        {
          ...numberColumn("Self", (/** @type {Beside} */ { own }) => own, format, 84),
          cell: ({ own }) => (own === null ? "unknown" : format(own)),
        },
        numberColumn("Mean", (each) => each.mean, format, 84),
        changeColumn(
          "Difference",
          (each) => (each.own === null ? null : each.own - each.mean),
          heat.unit,
        ),
      ],
    });
  }
}
