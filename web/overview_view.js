// The first look at a run: the verdict, work against waiting, the top functions, and what is amiss.
import { navigate, openFunction, viewAddress } from "./router.js";
import { drawing, ink } from "./canvas.js";
import { polyline, rankBars, timeAxis, valueAxis } from "./charts.js";
import { functionColumn, shareColumn, spreadColumns } from "./columns.js";
import { card, figures, fill, h, swatch } from "./dom.js";
import { verdictOf } from "./findings.js";
import { count, dateOf, formatOf, percent, rankName, seconds, wholeOf } from "./format.js";
import { Table } from "./table.js";

/** @import {Balance, Func, Moment, Scene} from "./types.js" */

const TOP_FUNCTIONS = 10;

/** @param {Scene} scene */
function factsOf({ summary: { info }, metric, isWindow }) {
  const chosen =
    info.metrics.find(({ name, unit }) => `${name}:${unit}` === metric) ?? info.metrics[0];
  return figures([
    ["Ranks", count(info.ranks)],
    [
      `Total ${chosen.name}${isWindow ? " of the whole run" : ""}${chosen.upper_bound ? ", at most" : ""}`,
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

export class Overview {
  /** @type {Moment[]} */
  #moments = [];
  #facts = h("div", "facts");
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
    await Promise.all([this.#showBalance(scene), this.#showTop(scene), this.#showHistory(scene)]);
  }

  /** @param {Scene} scene */
  async #showBalance(scene) {
    const balance = await scene.ask("balance");
    const { rows, clock } = balance;
    const format = formatOf(balance.unit);
    fill(this.#verdict, ...verdictOf(balance, scene));
    this.#verdictCard.classList.toggle("uneven", Boolean(balance.verdict && !balance.balanced));
    this.#barsCard.hidden = rows.length < 2;
    const known = rows.filter((row) => row.waiting !== null);
    const whole = known.reduce((sum, row) => sum + row.total, 0);
    const waiting = known.reduce((sum, row) => sum + (row.waiting ?? 0), 0);
    const hasClocks = rows.some((row) => row.blocked !== undefined);
    const stalled = (/** @type {Balance["rows"][number]} */ row) =>
      row.waiting === null ? 0 : (row.blocked ?? 0) + (row.ready ?? 0);
    const held = known.reduce((sum, row) => sum + stalled(row), 0);
    const first = rows.filter((row) => row.finding === 0);
    fill(
      this.#legend,
      swatch(ink("accent"), clock ? `work, ${percent(whole - waiting - held, whole)}` : balance.metric),
      hasClocks && swatch(ink("module5"), `blocked or without a core, ${percent(held, whole)}`),
      clock && swatch(ink("neutral"), `waiting, ${percent(waiting, whole)}`),
      known.length < rows.length && swatch(ink("band"), "not known how much is waiting"),
      first.length > 0 &&
        swatch(ink("hot"), first.length > 1 ? `the verdict's ${count(first.length)} ranks` : `rank ${first[0].rank}`),
      rows.some((row) => row.finding) && swatch(ink("found"), "ranks of other findings"),
    );
    this.#bars.set({
      numbers: rows.map((row) => row.rank),
      stacks: [
        { values: rows.map((row) => row.total - (row.waiting ?? row.total) - stalled(row)), colour: "accent" },
        { values: rows.map(stalled), colour: "module5" },
        { values: rows.map((row) => row.waiting ?? 0), colour: "neutral" },
        { values: rows.map((row) => (row.waiting === null ? row.total : 0)), colour: "band" },
      ],
      format,
      marks: rows.map(({ finding }) => (finding === undefined ? 0 : finding ? 1 : 2)),
      describe(index) {
        const { total, work, waiting: own } = rows[index];
        if (own === null) return [rankName(rows[index]), format(total), "Waiting: not known"];
        return [
          rankName(rows[index]),
          ...(clock
            ? [`Work: ${format(work)}`, hasClocks ? `Blocked or without a core: ${format(stalled(rows[index]))}` : "", `Waiting: ${format(own)} (${percent(own, total)})`]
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
