// The table of functions, and the panel that a row opens.
import { amend, navigate, searchOf, viewAddress } from "./router.js";
import { rankBars } from "./charts.js";
import { functionColumn, shareColumn, spreadColumns } from "./columns.js";
import { closeButton, figures, fill, h, link, searchBox } from "./dom.js";
import { count, finderOf, formatOf, percent, plural, searchFor, wholeOf } from "./format.js";
import { spreadFigures } from "./node_details.js";
import { Table, numberColumn } from "./table.js";

/** @import {Details, Func, Functions, Line, Relative, Scene} from "./types.js" */
/** @typedef {Func & {edge: {calls: number | null, cumulative?: number}}} Kin */
/** @typedef {Details["details"][number]} Detail */

/** @param {string} title */
function callsSection(title) {
  const heading = h("h3");
  /** @type {Table<Kin>} */
  const table = new Table(title, {
    key: (row) => row.id,
    open: (row) => amend({ function: row.id }),
  });
  return {
    element: h("section", "", heading, table.element),
    /** @param {Details} answer @param {Func} subject @param {Relative[]} edges @param {number} all */
    set(answer, subject, edges, all) {
      fill(
        heading,
        title,
        all > edges.length && ` (the heaviest ${count(edges.length)} of ${count(all)})`,
      );
      table.set({
        subject: subject.id,
        rows: edges.map(([frame, calls, cumulative]) => ({ ...answer.functions[frame], edge: { calls, cumulative } })),
        columns: [
          functionColumn(),
          subject.calls !== undefined && numberColumn("Calls", (row) => row.edge.calls, count, 90),
          shareColumn("Total", (row) => row.edge.cumulative, answer.unit, answer.absolute_total ?? subject.cumulative),
        ],
      });
    },
  };
}

/** The ranks' values of a function of many lines, by row. @param {Scene} scene @param {Func[]} lines */
async function sumOverLines({ ask }, lines) {
  /** @type {Map<number, number>} */
  const sums = new Map();
  for (const { id } of lines.filter((line) => line.self)) {
    const { functions, details } = await ask("function", { id });
    for (const [row, value] of details[functions.findIndex((frame) => frame.id === id)]?.by_rank ?? [])
      sums.set(row, (sums.get(row) ?? 0) + value);
  }
  return sums;
}

class FunctionPanel {
  #id = "";
  #title = h("div");
  #bars = rankBars("Self value by rank", (rank) => navigate(viewAddress("ranks", { rank })));
  #barsNote = h("p", "note");
  #ranks = h("section", "", h("h3", "", "Self value by rank"), this.#bars.element, this.#barsNote);
  #callers = callsSection("Callers");
  #callees = callsSection("Callees");
  /** @type {Table<Detail["lines"][number]>} */
  #lineTable = new Table("Lines", { key: (row) => `${row.line} ${row.address}` });
  #sourceNote = h("p", "note");
  #lines = h("section", "", h("h3", "", "Lines"), this.#sourceNote, this.#lineTable.element);
  #body = h("div", "", this.#ranks, this.#callers.element, this.#callees.element, this.#lines);
  element = h(
    "aside",
    { class: "panel", "aria-label": "Function" },
    closeButton(() => amend({ function: null })),
    this.#title,
    this.#body,
  );

  constructor() {
    this.element.hidden = true;
  }

  /** @param {Scene} scene @param {string} id @param {Functions} all */
  async show(scene, id, all) {
    const answer = await scene.ask("function", { id });
    if (id !== this.#id) this.element.scrollTop = 0;
    this.#id = id;
    const index = answer.functions.findIndex((frame) => frame.id === id);
    const [subject, detail] = [answer.functions[index], answer.details[index]];
    this.#body.hidden = !detail;
    this.element.classList.toggle("wide", Boolean(detail?.text?.length));
    const absence = scene.source.isLive
      ? "The run has no such function in this metric."
      : "This file has no details of that function.";
    if (!detail) return fill(this.#title, h("p", "note", absence));
    const lines = scene.summary.lines ? all.functions.filter(({ name, file }) => name === subject.name && file === subject.file) : [];
    const isWhole = lines.length > 1 && scene.query.get("whole") === id;
    this.#callers.element.hidden = this.#callees.element.hidden = isWhole;
    this.#showLines(answer, detail);
    if (isWhole) return this.#showWhole(answer, lines, await sumOverLines(scene, lines));
    const format = formatOf(answer.unit);
    fill(
      this.#title,
      h("h2", "", subject.name),
      h("p", "note", subject.file && subject.file + (subject.place.match(/:\d+$/)?.[0] ?? "")),
      figures([
        ["Self", `${format(subject.self)} (${percent(subject.self, wholeOf(answer))})`],
        ["Total", `${format(subject.cumulative)} (${percent(subject.cumulative, wholeOf(answer))})`],
        subject.calls !== undefined && ["Calls", subject.calls === null ? "unknown" : count(subject.calls)],
        ...(subject.spread ? spreadFigures(subject.spread, subject.self, answer, " self") : []),
      ]),
      lines.length > 1 &&
        h("p", "note", "This is one line of the function. ", link(viewAddress("functions", { function: id, whole: id, search: subject.name }), "See all its lines together")),
      h(
        "p",
        "links",
        link(viewAddress("flame", { search: subject.name, function: id, find: true }), "Find it in the flame graph"),
        link(viewAddress("tree", { search: searchFor(subject) }), "In the call tree"),
        scene.summary.timed.includes(scene.metric) &&
          scene.source.holds("timeline", { metric: scene.metric, of: id }) &&
          link(viewAddress("timeline", { of: id }), "Over time"),
      ),
    );
    this.#showRanks(answer, subject, detail.by_rank);
    this.#callers.set(answer, subject, detail.callers, detail.all_callers);
    this.#callees.set(answer, subject, detail.callees, detail.all_callees);
  }

  /** As the verdict counts it. @param {Details} answer @param {Func[]} lines @param {Map<number, number>} sums */
  #showWhole(answer, lines, sums) {
    const format = formatOf(answer.unit);
    const self = lines.reduce((sum, line) => sum + line.self, 0);
    const [row, max] = [...sums].reduce((best, next) => (next[1] > best[1] ? next : best), [0, 0]);
    fill(
      this.#title,
      h("h2", "", lines[0].name),
      h("p", "note", `${lines[0].file}, all ${lines.length} lines together. Each line has its callers and callees.`),
      figures([
        ["Self", `${format(self)} (${percent(self, wholeOf(answer))})`],
        ["Mean self", format(self / answer.population)],
        max > 0 && [answer.complete ? "Max self" : "Max self, at least", `${format(max)} (rank ${answer.rank_numbers[row]})`],
      ]),
    );
    this.#showRanks(answer, { self }, sums);
  }

  /** @param {Details} answer @param {Detail} detail */
  #showLines(answer, { lines, line_total, source, newer, first = 0, text = [] }) {
    const value = shareColumn(
      "Total",
      (/** @type {Line} */ row) => row.cumulative ?? row.samples,
      answer.line_unit ?? "count",
      answer.absolute_total ?? line_total ?? 0,
    );
    const format = formatOf(answer.line_unit ?? "count");
    const hasSpread = lines.some((row) => row.max !== undefined);
    const measured = new Set(lines.map((row) => row.line));
    /** @type {Line[]} */
    const others = text.map((_, i) => ({ line: first + i })).filter((row) => !measured.has(row.line));
    const place = (/** @type {Line} */ row) => row.line ?? Number.MAX_SAFE_INTEGER;
    fill(this.#sourceNote, source, newer && " is newer than the profile, so its lines may have moved.");
    this.#lineTable.set({
      rows: [...lines, ...others].sort((a, b) => place(a) - place(b)),
      subject: this.#id,
      none: "The profile has no lines of this function.",
      columns: [
        {
          title: "Line",
          least: lines.at(-1)?.address ? undefined : 60,
          width: text.length && !lines.at(-1)?.address ? 60 : undefined,
          cell: (row) => (row.address ? `JIT code at ${row.address}` : String(row.line)),
        },
        text.length > 0 && {
          title: "Source",
          cell(row) {
            const line = text[place(row) - first];
            return h("code", { class: "source", title: line ?? "" }, line);
          },
        },
        { ...value, cell: (row) => (row.samples ? plural(row.samples, "sample") : value.cell(row)) },
        hasSpread && numberColumn("Max", (row) => row.max, format, 76),
        hasSpread && numberColumn("On rank", (row) => (row.min === row.max ? null : row.max_rank), String, 68),
        hasSpread && numberColumn("Min", (row) => row.min, format, 76),
      ],
    });
  }

  /** @param {Details} answer @param {Pick<Func, "self" | "spread">} subject @param {Iterable<[number, number]>} values  by row */
  #showRanks(answer, { spread, self }, values) {
    const numbers = answer.rank_numbers;
    const known = new Map(values);
    const learn = (/** @type {number} */ rank, /** @type {number} */ value) => {
      const row = numbers.indexOf(rank);
      if (row === numbers.lastIndexOf(rank)) known.set(row, value); // else the number repeats
    };
    if (spread) {
      learn(spread.min_rank, spread.min);
      learn(spread.max_rank, spread.max);
    }
    const format = formatOf(answer.unit);
    const lacks = !answer.complete && known.size < numbers.length;
    this.#ranks.hidden = numbers.length < 2 || !self;
    this.#bars.set({
      numbers,
      format,
      stacks: [{ values: numbers.map((_, i) => known.get(i) ?? 0), colour: "accent" }],
      describe: (i) => [
        `Rank ${numbers[i]}`,
        known.has(i) || !lacks ? format(known.get(i) ?? 0) : "not known",
      ],
    });
    fill(
      this.#barsNote,
      lacks &&
        `Known for ${count(known.size)} of ${plural(numbers.length, "rank")}: this file has only the largest values of each.`,
    );
  }
}

export class FunctionsView {
  #search = searchBox("Filter", (search) => amend({ search }, true));
  #status = h("span", { class: "status", role: "status" });
  #panel = new FunctionPanel();
  /** @type {Table<Func>} */
  #table = new Table("Functions", {
    key: (row) => row.id,
    open: (row) => amend({ function: row.id, whole: null }),
    sort: (sort) => amend({ sort }, true),
  });
  element = h(
    "div",
    "split",
    h("div", "pane", h("div", "toolbar", this.#search.element, this.#status), this.#table.element),
    this.#panel.element,
  );

  /** @param {Scene} scene */
  async show(scene) {
    const { query, source } = scene;
    const search = searchOf(query);
    const id = query.get("function");
    this.#search.set(search);
    const all = await scene.ask("functions");
    const isCut = all.found > all.functions.length;
    const answer =
      isCut && search && source.isLive ? await scene.ask("functions", { search }) : all;
    const rows = search ? answer.functions.filter(finderOf(search)) : answer.functions;
    const spread = spreadColumns(all);
    const sort = query.get("sort") ?? "Self";
    /** Beside the panel there is room only for the sorted one of these. @param {string} title */
    const stays = (title) => !id || title === "Max self" || title === sort.replace(/^-/, "");
    this.#panel.element.hidden = !id;
    this.#table.set({
      rows,
      sort,
      subject: search,
      selected: id,
      none: search ? "No function matches the filter." : "No function has a value in this metric.",
      columns: [
        functionColumn(),
        stays("Calls") &&
          all.functions[0]?.calls !== undefined &&
          numberColumn("Calls", (row) => row.calls, count, 110),
        shareColumn("Self", (row) => row.self, all.unit, wholeOf(all)),
        shareColumn("Total", (row) => row.cumulative, all.unit, wholeOf(all)),
        ...spread.filter(({ title }) => stays(title)),
      ],
    });
    const cut = source.isLive ? "; the filter reaches them all" : ", as many as this file has";
    const shown = rows.length < all.found ? `${count(rows.length)} of ` : "";
    fill(
      this.#status,
      `${shown}${plural(all.found, "function")}${isCut && !search ? ` (the heaviest${cut})` : ""}`,
    );
    if (id) await this.#panel.show(scene, id, answer);
  }
}
