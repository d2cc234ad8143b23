// The first look at a run: the verdict, work against waiting, the top functions, and what is amiss.
import { navigate, openFunction, viewAddress } from "./router.js";
import { drawing, ink } from "./canvas.js";
import { polyline, rankBars, timeAxis, valueAxis } from "./charts.js";
import { functionColumn, shareColumn, spreadColumns } from "./columns.js";
import { card, figures, fill, h, link, swatch } from "./dom.js";
import { count, dateOf, formatOf, percent, rankName, seconds, wholeOf } from "./format.js";
import { Table } from "./table.js";

/** @import {Balance, Func, Moment, Scene} from "./types.js" */

const TOP_FUNCTIONS = 10;

/** @param {Scene} scene */
function warningsOf({ summary, warnings }) {
  const { cut, empty, unreadable, not_final } = summary.info;
  const kinds = [
    [summary.missing, "Missing", "no dump was read"],
    [cut, "Cut", "what was whole is counted"],
    [empty, "Empty", "left out"],
    [unreadable, "Unreadable", "left out"],
    [not_final, "Not final", "still running, or killed after the last dump"],
  ];
  const lines = kinds.map(
    ([ranks, kind, effect]) =>
      ranks && `${kind}: rank${/\D/.test(ranks) ? "s" : ""} ${ranks} (${effect}).`,
  );
  return [...lines, ...warnings].filter(Boolean);
}

/** @param {Scene} scene */
function factsOf({ summary: { info }, metric }) {
  const chosen =
    info.metrics.find(({ name, unit }) => `${name}:${unit}` === metric) ?? info.metrics[0];
  return figures([
    ["Ranks", count(info.ranks)],
    [
      chosen.upper_bound ? `Total ${chosen.name}, at most` : `Total ${chosen.name}`,
      formatOf(chosen.unit)(chosen.total),
    ],
    info.duration !== null && ["Duration", seconds(info.duration)],
    ["Functions", count(info.functions)],
    info.hosts.length > 0 && ["Hosts", count(info.hosts.length)],
    ["Program", info.programs.join(", ")],
    ["Format", info.formats.map((format) => format.name).join(", ")],
    info.start !== null && ["Start", dateOf(info.start)],
  ]);
}

/** @param {Balance} balance */
function verdictOf(balance) {
  const [first] = balance.findings;
  return [
    h(
      "p",
      "verdict",
      balance.verdict ??
        "There are no ranks to compare: this run is one rank, or its ranks were already added up.",
    ),
    first &&
      h(
        "p",
        "links",
        link(viewAddress("ranks", { rank: first.rank }), `Rank ${first.rank} beside the mean`),
        ...balance.findings
          .slice(0, 3)
          .map(({ id, worst_line, name }) =>
            link(viewAddress("functions", { function: worst_line ?? id }), name),
          ),
      ),
    ...(balance.caveats ?? []).map((caveat) => h("p", "note", caveat)),
  ];
}

export class Overview {
  /** @type {Moment[]} */
  #moments = [];
  #facts = h("div", "facts");
  #warnings = h("ul", { class: "warnings", "aria-label": "Trouble with ranks" });
  #verdict = h("div");
  #verdictCard = card("Imbalance", this.#verdict);
  #legend = h("div", "legend");
  #bars = rankBars("Work and waiting by rank", (rank) => navigate(viewAddress("ranks", { rank })));
  #barsCard = card("By rank", this.#legend, this.#bars.element);
  /** @type {Table<Func>} */
  #top = new Table("Top functions", { key: (row) => row.id, open: openFunction });
  #history = drawing("Totals over time", (pen, width, height) =>
    this.#paintHistory(pen, width, height),
  );
  #historyNote = h("p", "note");
  #historyCard = card("Totals over time", this.#historyNote, this.#history.canvas);
  element = h(
    "div",
    "scroll",
    h(
      "div",
      "cards",
      this.#facts,
      this.#warnings,
      this.#verdictCard,
      this.#barsCard,
      card("Top functions", this.#top.element),
      this.#historyCard,
    ),
  );

  constructor() {
    this.#history.canvas.className = "chart";
    this.#barsCard.hidden = this.#historyCard.hidden = true;
    this.#verdict.append(h("p", "note", "Comparing the ranks…"));
  }

  /** @param {Scene} scene */
  async show(scene) {
    fill(this.#facts, factsOf(scene));
    fill(this.#warnings, ...warningsOf(scene).map((line) => h("li", "", line)));
    await Promise.all([this.#showBalance(scene), this.#showTop(scene), this.#showHistory(scene)]);
  }

  /** @param {Scene} scene */
  async #showBalance(scene) {
    const balance = await scene.ask("balance");
    const { rows, clock } = balance;
    const format = formatOf(balance.unit);
    const marked = balance.findings[0]?.rank;
    fill(this.#verdict, ...verdictOf(balance));
    this.#verdictCard.classList.toggle("uneven", Boolean(balance.verdict && !balance.balanced));
    this.#barsCard.hidden = rows.length < 2;
    const waiting = rows.reduce((sum, row) => sum + row.waiting, 0);
    fill(
      this.#legend,
      swatch(
        ink("accent"),
        clock ? `work, ${percent(balance.total - waiting, balance.total)}` : balance.metric,
      ),
      clock && swatch(ink("neutral"), `waiting, ${percent(waiting, balance.total)}`),
      marked !== undefined && swatch(ink("hot"), `rank ${marked}`),
    );
    this.#bars.set({
      numbers: rows.map((row) => row.rank),
      stacks: [
        { values: rows.map((row) => row.total - row.waiting), colour: "accent" },
        { values: rows.map((row) => row.waiting), colour: "neutral" },
      ],
      format,
      marked,
      describe(index) {
        const { total, waiting: own } = rows[index];
        return [
          rankName(rows[index]),
          ...(clock
            ? [`Work: ${format(total - own)}`, `Waiting: ${format(own)} (${percent(own, total)})`]
            : [format(total)]),
        ];
      },
    });
  }

  /** @param {Scene} scene */
  async #showTop(scene) {
    const heat = await scene.ask("heat", { limit: 1 });
    this.#top.set({
      rows: [...heat.functions].sort((a, b) => b.self - a.self).slice(0, TOP_FUNCTIONS),
      columns: [
        functionColumn(),
        shareColumn("Self", (row) => row.self, heat.unit, wholeOf(heat)),
        ...spreadColumns(heat),
      ],
    });
  }

  /** @param {Scene} scene */
  async #showHistory({ ask }) {
    this.#moments = (await ask("history")).points.filter((moment) => moment.ranks);
    this.#historyCard.hidden = this.#moments.length < 2;
    if (this.#historyCard.hidden) return;
    const what = this.#moments.some((moment) => moment.seconds)
      ? "Time, summed over ranks,"
      : "Ranks that have reported,";
    fill(this.#historyNote, `${what} since ${dateOf(this.#moments[0].time)}`);
    this.#history.draw();
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} width @param {number} height */
  #paintHistory(pen, width, height) {
    const moments = this.#moments;
    const hasTime = moments.some((moment) => moment.seconds);
    const values = moments.map((moment) => (hasTime ? moment.seconds : moment.ranks));
    const times = moments.map((moment) => moment.time - moments[0].time);
    const y = valueAxis(pen, width, height, Math.max(...values), hasTime ? seconds : count);
    const x = timeAxis(pen, width, height, 0, times.at(-1) ?? 0);
    polyline(
      pen,
      values.map((value, i) => [x(times[i]), y(value)]),
      ink("accent"),
    );
  }
}
