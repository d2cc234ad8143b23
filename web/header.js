// The two bars at the top: runs, the daemon's state and the theme; then views and the metric.
import { SHARED_PARAMETERS, addressOf, amend, currentAddress, navigate, viewAddress, windowOf } from "./router.js";
import { button, fill, h, link, menu } from "./dom.js";
import { seconds } from "./format.js";

/** @import {Run, Scene} from "./types.js" */

const RUN_TABS = 6;
const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/; // as vmprof's uploads are called

/** In the order of their keys, from 1. */
export const VIEW_TITLES = {
  overview: "Overview",
  flame: "Flame graph",
  functions: "Functions",
  tree: "Call tree",
  ranks: "Ranks",
  timeline: "Timeline",
  memory: "Memory",
  download: "Download",
  compare: "Changes",
};

const KEY_HELP = [
  ["1 to 9", "the views, in the order of their tabs"],
  ["r", "the list of runs"],
  ["/", "search or filter, in a view that has one; Down leads to the rows"],
  ["Tab", "to the next control, table or picture"],
  ["Arrows", "move in a table, tree, flame graph, heat map or plot"],
  ["Enter", "open a row, or zoom; in a search, to the largest match"],
  ["Backspace", "zoom out one level"],
  ["Escape", "reset the zoom, or close the side panel"],
  ["t", "light or dark"],
];

/** The choice of theme outlives the page, where the browser allows that. @param {string} [theme] */
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("profconcat-theme", theme);
    return localStorage.getItem("profconcat-theme");
  } catch {
    return theme;
  }
}

/** @param {string} href @param {string} title @param {boolean} isCurrent */
const tab = (href, title, isCurrent) =>
  h("a", { href, title, ...(isCurrent && { "aria-current": "page" }) }, title);

export class Header {
  #runs = h("nav", { class: "run-tabs", "aria-label": "Runs" });
  #state = h("span", "state");
  #views = h("nav", { class: "view-tabs", "aria-label": "Views" });
  #base = h("span", "field");
  #window = h("span", "field window");
  /** @type {Map<string, Record<string, string>>} by run and view, how it was left */
  #left = new Map();
  #threads = menu("Threads", (split) => amend({ split, zoom: null }));
  #metric = menu("Metric", (metric) => amend({ metric }));
  #lower = h(
    "div",
    "bar lower",
    this.#views,
    h("span", "gap"),
    this.#base,
    this.#window,
    this.#threads.element,
    this.#metric.element,
  );
  #help = h(
    "dialog",
    { "aria-label": "Keys" },
    h("h2", "", "Keys"),
    h(
      "dl",
      "keys",
      ...KEY_HELP.flatMap(([key, effect]) => [h("dt", "", key), h("dd", "", effect)]),
    ),
    button("Close", () => this.#help.close()),
  );
  #tools = [
    button("Theme", () => this.switchTheme(), "Light or dark (t)"),
    button("Keys", () => this.showHelp(), "Keyboard shortcuts (?)"),
  ];
  element = h(
    "header",
    "",
    h(
      "div",
      "bar",
      h("span", "brand", "profconcat"),
      this.#runs,
      h("span", "gap"),
      this.#state,
      ...this.#tools,
    ),
    this.#lower,
    this.#help,
  );

  /** @param {boolean} isLive */
  constructor(isLive) {
    this.isLive = isLive;
    this.#lower.hidden = true;
    const system = matchMedia("(prefers-color-scheme: dark)");
    const follow = () => this.#setTheme(storedTheme() ?? (system.matches ? "dark" : "light"));
    system.addEventListener("change", follow);
    follow();
  }

  /** @param {string} theme */
  #setTheme(theme) {
    document.documentElement.dataset.theme = theme;
    dispatchEvent(new PopStateEvent("popstate")); // canvases and legends hold colours
  }

  switchTheme() {
    const theme = document.documentElement.dataset.theme === "dark" ? "light" : "dark";
    storedTheme(theme);
    this.#setTheme(theme);
  }

  showHelp() {
    this.#help.showModal();
  }

  /** @param {number} index */
  openView(index) {
    const address = this.#views.children[index]?.getAttribute("href");
    if (address && !this.#lower.hidden) navigate(address);
  }

  /** @param {Run[]} runs @param {string} state */
  showRuns(runs, state) {
    const { run, view, query } = currentAddress();
    const names = runs
      .filter(({ name }) => !UUID.test(name))
      .sort((a, b) => Number(b.watched) - Number(a.watched))
      .slice(0, RUN_TABS)
      .map(({ name }) => name);
    if (run && !names.includes(run)) names.push(run);
    const isCut = runs.some(({ name }) => !names.includes(name));
    const sameView = view && view !== "compare" ? view : "overview";
    if (this.isLive)
      fill(
        this.#runs,
        tab("#/", isCut ? `All ${runs.length} runs` : "All runs", !run),
        ...names.map((name) => tab(addressOf(name, sameView), name, name === run)),
      );
    else fill(this.#runs, h("span", "status", run));
    this.#state.dataset.state = state;
    fill(
      this.#state,
      { connected: "Connected", gone: "Daemon gone", locked: "Locked" }[state] ??
        link(viewAddress("download"), "Offline file: what it pruned"),
    );
    const base = this.isLive && query.get("base");
    const own = [...query].filter(([name]) => !SHARED_PARAMETERS.includes(name));
    this.#left.set(addressOf(run, view), Object.fromEntries(own));
    const addressAsLeft = (/** @type {string} */ name) =>
      viewAddress(name, this.#left.get(addressOf(run, name)));
    const views = Object.entries(VIEW_TITLES).filter(([name]) => name !== "compare" || base);
    fill(
      this.#views,
      ...views.map(([name, title]) => tab(addressAsLeft(name), title, name === view)),
    );
    const alone = addressOf(run, view === "compare" ? "overview" : view, {
      metric: query.get("metric"),
    });
    fill(this.#base, base && `Compared with ${base}`, base && link(alone, "stop"));
    this.#lower.hidden = !run;
  }

  hideChoices() {
    this.#threads.element.hidden = this.#metric.element.hidden = true;
    fill(this.#window);
  }

  /** @param {Scene} scene @param {string} view */
  showChoices({ summary, metric, split, query, isWindow }, view) {
    const [from, to] = windowOf(query);
    const whole = { ...Object.fromEntries(query), from: null, to: null };
    const unused = isWindow || view === "timeline" ? "" : ", but this view shows the whole run";
    fill(
      this.#window,
      to > 0 && `Window ${seconds(from)} to ${seconds(to)}${unused}`,
      to > 0 && link(viewAddress(view, whole), "clear"),
    );
    const { metrics } = summary.info;
    const isTwin = (/** @type {string} */ name) =>
      metrics.filter((other) => other.name === name).length > 1;
    this.#metric.set(
      view === "memory"
        ? []
        : metrics.map(({ name, unit }) => [
            `${name}:${unit}`,
            isTwin(name) ? `${name} (${unit})` : name,
          ]),
      metric,
    );
    const splits = summary.threads && ["flame", "tree", "memory"].includes(view);
    this.#threads.set(
      splits
        ? [
            ["", "merged"],
            ["1", "split"],
          ]
        : [],
      split ? "1" : "",
    );
  }
}
