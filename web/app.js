// Shows the view that the URL names, and shows it again whenever the run changes.
import { addressOf, amend, currentAddress, navigate, windowOf } from "./router.js";
import { hideTip } from "./canvas.js";
import { CompareView } from "./compare_view.js";
import { emptyState, explainClipped, fill, h, link } from "./dom.js";
import { DownloadView } from "./download_view.js";
import { ownName } from "./file_source.js";
import { FlameView } from "./flame_view.js";
import { FunctionsView } from "./functions_view.js";
import { Header, VIEW_TITLES } from "./header.js";
import { HttpError, UNREACHABLE } from "./live_source.js";
import { MemoryView } from "./memory_view.js";
import { notesOf } from "./notes.js";
import { Overview } from "./overview_view.js";
import { RanksView } from "./ranks_view.js";
import { RunsView } from "./runs_view.js";
import { TimelineView } from "./timeline_view.js";
import { tokenForm } from "./token_form.js";
import { TreeView } from "./tree_view.js";
import { LiveUpdates } from "./live_updates.js";

/** @import {Scene, Source, View} from "./types.js" */

const SUPERSEDED = new Error("a newer scene has come");
const LEAST_REFRESH_MS = 500;
const SCROLLING = ".table, .flame, .scroll, .panel, .memory";
const WINDOWED_VIEWS = ["overview", "flame", "functions", "tree", "ranks"];

/** @param {string} name @returns {View} */
function makeView(name) {
  const kinds = {
    overview: Overview,
    flame: FlameView,
    functions: FunctionsView,
    tree: TreeView,
    ranks: RanksView,
    timeline: TimelineView,
    memory: MemoryView,
    download: DownloadView,
    compare: CompareView,
  };
  return name ? new kinds[/** @type {keyof typeof kinds} */ (name)]() : new RunsView();
}

export class App {
  /** @type {Map<string, View>} those of the run at hand, and the list of runs */
  #views = new Map();
  /** @type {WeakMap<Element, number>} */
  #scrolled = new WeakMap();
  #run = "";
  #turn = 0;
  /** The daemon's state when the last scene began. */
  #state = "";
  #isBusy = false;
  #isBehind = false;
  #isStarted = false;
  #banner = h("div", { class: "banner", role: "alert" });
  #notes = h("ul", { class: "warnings", "aria-label": "Trouble with ranks" });
  #notice = h("div", "notice");
  #stage = h("main");
  /** @type {HTMLElement | null} a new one each time, so that it shows no old error */
  #tokenForm = null;
  #source;
  #header;
  #updates;

  /** @param {Source} source */
  constructor(source) {
    this.#source = source;
    this.#header = new Header(source.isLive);
    this.#updates = source.isLive ? new LiveUpdates(source, () => this.#refresh()) : null;
  }

  async start() {
    document.body.append(this.#header.element, this.#banner, this.#notes, this.#notice, this.#stage);
    addEventListener("keydown", (event) => this.#press(event));
    addEventListener("mouseover", explainClipped);
    await this.#updates?.poll();
    addEventListener("popstate", () => this.#show());
    this.#isStarted = true;
    await this.#show();
  }

  /** Changes that come faster than they can be shown are shown together. A lost daemon cannot wait. */
  #refresh() {
    if (this.#isBusy && this.#state === this.#updates?.state) this.#isBehind = true;
    else if (this.#isStarted) this.#show(true);
  }

  /** The address that a URL without a view stands for, as those that vmprof's clients are given. */
  #completion() {
    const { run, view, query } = currentAddress();
    const runs = this.#updates?.runs ?? [];
    const parameters = Object.fromEntries(query);
    if (!this.#source.isLive && !run) return addressOf(ownName(), "overview");
    if (run)
      return Object.hasOwn(VIEW_TITLES, view)
        ? null
        : addressOf(run, view ? "overview" : "flame", parameters);
    const [, id, kind] = location.pathname.match(/^\/(\d+)\/(cpu|mem)/) ?? [];
    const numbered = runs.find((other) => other.id === Number(id));
    if (numbered) return addressOf(numbered.name, kind === "cpu" ? "flame" : "memory");
    if (location.hash) return null;
    return runs.length === 1 && runs[0].watched ? addressOf(runs[0].name, "overview") : "#/";
  }

  /** @param {boolean} isRefresh */
  async #show(isRefresh = false) {
    const state = (this.#state = this.#updates?.state ?? "offline");
    const isReady = state === "connected" || state === "offline";
    const completion = (isReady || currentAddress().run) && this.#completion();
    if (completion) return navigate(this.#source.isLive ? `/${completion}` : completion, true);
    const turn = ++this.#turn;
    const { run, view } = currentAddress();
    document.title = [
      run,
      Object.entries(VIEW_TITLES).find(([name]) => name === view)?.[1],
      "profconcat",
    ]
      .filter(Boolean)
      .join(" · ");
    this.#header.showRuns(this.#updates?.runs ?? [], state);
    this.#tokenForm = state === "locked" ? (this.#tokenForm ?? tokenForm(() => this.#updates?.poll())) : null;
    fill(
      this.#banner,
      state === "gone" &&
        "The daemon does not answer. This is what it last said; the page carries on when it is back.",
      this.#tokenForm,
    );
    if (!isRefresh) hideTip();
    this.#isBusy = true;
    this.#isBehind = false;
    this.#stage.ariaBusy = "true";
    const began = performance.now();
    try {
      if (isReady || !isRefresh) await this.#showView(turn);
    } catch (error) {
      if (turn === this.#turn) this.#showFailure(error, isRefresh);
    }
    if (turn !== this.#turn) return;
    this.#stage.ariaBusy = "false";
    // The daemon shares its cores with the job, so it gets as much rest as it had work.
    const rest = isRefresh ? Math.max(performance.now() - began, LEAST_REFRESH_MS) : 0;
    setTimeout(() => {
      if (turn !== this.#turn) return;
      this.#isBusy = false;
      if (this.#isBehind) this.#show(true);
    }, rest);
  }

  /** @param {number} turn */
  async #showView(turn) {
    const { run, query } = currentAddress();
    const source = this.#source;
    const runs = this.#updates?.runs ?? [];
    if (this.#updates?.state === "locked" && !this.#stage.firstChild) return;
    if (run !== this.#run) this.#leaveRun();
    this.#run = run;
    /** @type {Scene["ask"]} */
    const askPlainly = async (topic, parameters) => {
      const answer = await source.ask(run, topic, parameters ?? {});
      if (turn !== this.#turn) throw SUPERSEDED;
      return answer;
    };
    const isListed = () => this.#updates?.runs.some((other) => other.name === run) ?? true;
    if (run && !isListed()) await this.#updates?.poll();
    if (turn !== this.#turn) return;
    this.#updates?.follow(run);
    if (!run) return this.#stageView("").show(/** @type {Scene} */ ({ runs, query }));
    if (!isListed())
      return this.#showNotice(
        emptyState(
          "No such run",
          `The daemon has no run called ${run}. `,
          link("#/", "See all runs"),
        ),
      );

    await this.#showRun(await askPlainly("summary"), askPlainly);
  }

  /** @param {Scene["summary"]} summary @param {Scene["ask"]} askPlainly */
  async #showRun(summary, askPlainly) {
    const { run, view: name, query } = currentAddress();
    const source = this.#source;
    const { metrics } = summary.info;
    const names = metrics.map((each) => `${each.name}:${each.unit}`);
    const metric =
      [query.get("metric"), source.firstMetric].find((wanted) => names.includes(wanted ?? "")) ??
      names[
        Math.max(
          metrics.findIndex((each) => each.default),
          0,
        )
      ];
    const warnings = this.#updates?.warnings ?? [];
    const canCut = source.isLive && summary.timed.includes(metric) && WINDOWED_VIEWS.includes(name) && !query.has("base");
    const [from, to] = canCut ? windowOf(query) : [];
    /** @type {Scene} */
    const scene = {
      source,
      run,
      runs: this.#updates?.runs ?? [],
      query,
      summary,
      metric,
      split: Boolean(summary.threads) && query.has("split"),
      isWindow: to !== undefined,
      warnings,
      ask: (topic, parameters) => askPlainly(topic, { metric, from, to, ...parameters }),
    };
    this.#header.showChoices(scene, name);
    fill(this.#notes, ...notesOf(scene, name).map((line) => h("li", "", line)));
    if (!metric)
      return this.#showNotice(
        emptyState(
          "Nothing measured yet",
          source.isLive
            ? "No dump with any samples has been read. The page fills as they come. "
            : "The dumps hold no samples. ",
        ),
      );
    await this.#stageView(name).show(scene);
  }

  /** Nothing of one run may stand under another's name, however long that takes to come. */
  #leaveRun() {
    for (const name of this.#views.keys()) if (name) this.#views.delete(name);
    this.#swapIn();
    fill(this.#notes);
    this.#showNotice(null);
    this.#header.hideChoices();
  }

  /** An element forgets where it was scrolled to when it leaves the page. @param {HTMLElement[]} elements */
  #swapIn(...elements) {
    const parts = () => this.#stage.querySelectorAll(SCROLLING);
    for (const part of parts()) this.#scrolled.set(part, part.scrollTop);
    this.#stage.replaceChildren(...elements);
    for (const part of parts()) part.scrollTop = this.#scrolled.get(part) ?? 0;
  }

  /** The first that is in sight. @param {string} selector */
  #firstShown(selector) {
    const all = /** @type {NodeListOf<HTMLElement>} */ (this.#stage.querySelectorAll(selector));
    return [...all].find((element) => element.offsetParent);
  }

  /** Hands a key to the view's table or picture, and with it the focus. @param {string} key */
  #passOn(key) {
    const content = this.#firstShown(".table, .flame, canvas[tabindex]");
    content?.focus({ preventScroll: true });
    content?.dispatchEvent(new KeyboardEvent("keydown", { key }));
  }

  /** @param {string} name */
  #stageView(name) {
    const view = this.#views.get(name) ?? makeView(name);
    this.#views.set(name, view);
    this.#showNotice(null);
    if (this.#stage.firstChild !== view.element) this.#swapIn(view.element);
    return view;
  }

  /** @param {HTMLElement | null} notice  which takes the view's place */
  #showNotice(notice) {
    fill(this.#notice, notice);
    this.#stage.hidden = Boolean(notice);
  }

  /** @param {unknown} error @param {boolean} isRefresh */
  #showFailure(error, isRefresh) {
    if (error === SUPERSEDED) return;
    const isCutOff = error instanceof HttpError && [UNREACHABLE, 401, 503].includes(error.status);
    if (isCutOff) this.#updates?.retry();
    if (isCutOff && isRefresh) return;
    // A mistake of the page itself belongs in the console too.
    if (error instanceof TypeError || error instanceof RangeError) console.error(error);
    const { run, view } = currentAddress();
    const cause = error instanceof Error ? error.message : String(error);
    this.#showNotice(
      emptyState(
        "This cannot be shown",
        cause,
        h("br"),
        isCutOff
          ? "The page tries again by itself."
          : link(addressOf(run, view === "compare" ? "overview" : view), "Start this view afresh"),
      ),
    );
  }

  /** @param {KeyboardEvent} event */
  #press(event) {
    const { key, target } = event;
    if (!(target instanceof Element) || event.altKey || event.ctrlKey || event.metaKey) return;
    const isTyping = target.matches("input:not([type=checkbox]), select, dialog *");
    const leadsIn = target.matches("input[type=search]")
      ? key === "ArrowDown"
      : key.startsWith("Arrow") && target.matches("body, header a") && !this.#firstShown(".cards");
    if (leadsIn) {
      event.preventDefault();
      return this.#passOn(key);
    }
    const leavesBox = key === "Escape" && target.matches("main input");
    if (leavesBox) this.#firstShown(".table, .flame, canvas[tabindex]")?.focus({ preventScroll: true });
    else if (isTyping) return;
    /** @type {Record<string, () => void>} */
    const actions = {
      "/": () => this.#firstShown("input[type=search]")?.focus(),
      "?": () => this.#header.showHelp(),
      t: () => this.#header.switchTheme(),
      r: () => this.#source.isLive && navigate("#/"),
      Escape: () =>
        amend({
          zoom: null,
          function: null,
          ...(currentAddress().view === "ranks" && { rank: null }),
          ...(currentAddress().view === "timeline" && { from: null, to: null }),
        }),
    };
    if (/^[1-9]$/.test(key)) this.#header.openView(Number(key) - 1);
    else if (Object.hasOwn(actions, key)) actions[key]();
    else return;
    event.preventDefault();
  }
}
