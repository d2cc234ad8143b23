// The daemon's runs.
import { addressOf, amend, navigate, searchOf } from "./router.js";
import { button, emptyState, fill, h, link, searchBox } from "./dom.js";
import { bytes, dateOf, plural, seconds } from "./format.js";
import { Table, numberColumn } from "./table.js";

/** @import {Run} from "./types.js" */

export class RunsView {
  /** @type {string[]} */
  #picked = [];
  /** @type {Run[]} */
  #runs = [];
  #search = searchBox("Filter", (search) => amend({ search }, true));
  #status = h("span", { class: "status", role: "status" });
  #hint = h("span", "status");
  #compare = button("Compare", () => {
    const [before, after] = this.#runs
      .filter((run) => this.#picked.includes(run.name))
      .sort((a, b) => (a.start !== null && b.start !== null && a.start - b.start) || a.id - b.id);
    navigate(addressOf(after.name, "compare", { base: before.name }));
  });
  /** @type {Table<Run>} */
  #table = new Table("Runs", {
    key: (run) => run.name,
    open: (run) => navigate(addressOf(run.name, "overview")),
    sort: (sort) => amend({ sort }, true),
  });
  #none = emptyState(
    "No runs yet",
    "Send one with ",
    h("code", "", "profconcat push --run NAME 'prof.%d'"),
    ". It will show here by itself.",
  );
  #pane = h(
    "div",
    "pane",
    h(
      "div",
      "toolbar",
      this.#search.element,
      this.#status,
      h("span", "gap"),
      this.#hint,
      this.#compare,
    ),
    this.#table.element,
    h(
      "p",
      "note foot",
      "To remove a run, send ",
      h("code", "", "DELETE /api/v1/runs/NAME"),
      " with the token. The daemon's --keep-days and --keep-bytes remove old ones.",
    ),
  );
  element = h("div", "pane", this.#none, this.#pane);

  /** @param {Run} run */
  #picker({ name }) {
    const box = h("input", { type: "checkbox", "aria-label": `Compare ${name}`, value: name });
    box.checked = this.#picked.includes(name);
    box.addEventListener("change", () => {
      this.#picked = box.checked
        ? [...this.#picked, name].slice(-2)
        : this.#picked.filter((other) => other !== name);
      for (const other of this.#table.element.querySelectorAll("input"))
        other.checked = this.#picked.includes(other.value);
      this.#offerComparison();
    });
    return box;
  }

  #offerComparison() {
    this.#picked = this.#picked.filter((name) => this.#runs.some((run) => run.name === name));
    this.#compare.disabled = this.#picked.length < 2;
    fill(this.#hint, this.#picked.length < 2 ? "Tick two runs to" : this.#picked.join(" and "));
  }

  /** @param {{runs: Run[], query: URLSearchParams}} scene */
  async show({ runs, query }) {
    const search = searchOf(query);
    const rows = runs.filter((run) =>
      [run.name, run.project, run.top_function, run.start === null ? null : dateOf(run.start)].some((text) =>
        text?.toLowerCase().includes(search.toLowerCase()),
      ),
    );
    this.#runs = runs;
    this.#none.hidden = runs.length > 0;
    this.#pane.hidden = !runs.length;
    this.#search.set(search);
    this.#offerComparison();
    fill(
      this.#status,
      `${rows.length < runs.length ? `${rows.length} of ` : ""}${plural(runs.length, "run")}`,
    );
    this.#table.set({
      rows,
      subject: search,
      sort: query.get("sort") ?? "Start",
      none: "No run matches the filter.",
      columns: [
        { title: "", width: 44, cell: (run) => this.#picker(run) },
        {
          title: "Run",
          order: (run) => run.name,
          cell: (run) =>
            h(
              "span",
              "line",
              link(addressOf(run.name, "overview"), run.name),
              run.watched && h("span", "badge", "files"),
            ),
        },
        { title: "Project", order: (run) => run.project ?? "", cell: (run) => run.project },
        numberColumn("Start", (run) => run.start, dateOf, 170),
        numberColumn("Duration", (run) => run.duration, seconds, 110),
        numberColumn("Peak memory", (run) => run.peak_memory, bytes, 130),
        {
          title: "Top function",
          order: (run) => run.top_function ?? "",
          cell: (run) => run.top_function,
        },
      ],
    });
  }
}
