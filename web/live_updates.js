// Keeps in touch with the daemon: whether it is there, and when a run or the list of runs changes.
import { dateOf } from "./format.js";
import { HttpError, request, runPath } from "./live_source.js";

/** @import {Run, Source} from "./types.js" */

const POLL_MS = 2000;
const TIMEOUT_MS = 15000; // a hung daemon or a dead tunnel refuses nothing
const MOST_STALE_RANKS = 32;
const UNAUTHORIZED = 401;

/** @param {string} path */
const requestWithTimeout = (path) => request(path, AbortSignal.timeout(TIMEOUT_MS));

async function listRuns() {
  /** @type {Run[]} */
  const runs = [];
  for (let offset = 0; offset !== null;) {
    const { body } = await requestWithTimeout(`/api/v1/runs?limit=1000&offset=${offset}`);
    runs.push(...body.runs);
    offset = body.next_offset;
  }
  return runs;
}

export class LiveUpdates {
  /** @type {"connected" | "gone" | "locked"} */
  state = "connected";
  /** @type {Run[]} */
  runs = [];
  /** @type {string[]} */
  warnings = [];
  #run = "";
  /** @type {Map<string, string>} of each run, the version that remembered answers are about */
  #versions = new Map();
  #polling = Promise.resolve();
  #hasUnsentChange = false;
  /** @type {EventSource | null} */
  #stream = null;
  #timer = 0;

  /** @param {Source} source @param {() => void} changed */
  constructor(source, changed) {
    this.source = source;
    this.changed = changed;
    document.addEventListener("visibilitychange", () => this.poll());
  }

  /** @param {string} run  or "" for none */
  follow(run) {
    if (run === this.#run) return;
    this.#run = run;
    this.warnings = [];
    this.#close();
    this.#listen();
  }

  /** One poll at a time, so that a late answer cannot undo a newer one. */
  poll() {
    return (this.#polling = this.#polling.then(() => this.#poll()));
  }

  /** After a request was lost. If the daemon is there, the next poll counts as a change. */
  async retry() {
    await this.poll();
    this.#hasUnsentChange = true;
  }

  async #poll() {
    const facts = () => JSON.stringify([this.state, this.runs, this.warnings]);
    const before = this.#hasUnsentChange ? "" : facts();
    this.#hasUnsentChange = false;
    try {
      this.#take(await listRuns());
      await this.#readWarnings();
    } catch (error) {
      this.state = error instanceof HttpError && error.status === UNAUTHORIZED ? "locked" : "gone";
    }
    this.#listen();
    clearTimeout(this.#timer);
    if (!document.hidden) this.#timer = setTimeout(() => this.poll(), POLL_MS);
    if (before !== facts()) this.changed();
  }

  /** A daemon that is back may be another one, so nothing that was known then holds. @param {Run[]} runs */
  #take(runs) {
    const lasting = new Set(this.state === "connected" ? runs.map((run) => run.name) : []);
    for (const name of this.#versions.keys()) {
      if (lasting.has(name)) continue;
      this.#versions.delete(name);
      this.source.forget(name);
    }
    for (const run of runs) this.#learn(run.name, run);
    this.runs = runs;
    this.state = "connected";
  }

  /** Whether that is news. @param {string} name @param {{epoch: number, updated: number}} version */
  #learn(name, { epoch, updated }) {
    const version = `${epoch} ${updated}`;
    if (this.#versions.get(name) === version) return false;
    this.#versions.set(name, version);
    this.source.forget(name);
    return true;
  }

  async #readWarnings() {
    const name = this.#run;
    if (!this.runs.some((run) => run.name === name && run.watched)) return;
    const { body, headers } = await requestWithTimeout(`${runPath(name)}/totals`);
    const [stale, warning] = ["Stale-Ranks", "Warning"].map((header) =>
      headers.get(`Profconcat-${header}`),
    );
    const dumps = body.stale_dumps.slice(0, MOST_STALE_RANKS).join(", ");
    const more = body.stale_dumps.length > MOST_STALE_RANKS ? " and more" : "";
    const ranks = `rank${body.stale_dumps.length > 1 ? "s" : ""} ${dumps}${more}`;
    const staleness =
      stale &&
      `Stale: ${dumps ? ranks : "perhaps new ranks"} (no word from the daemon's process ${stale} since ${dateOf(body.stale_since)}).`;
    if (name === this.#run) this.warnings = [staleness ?? "", warning ?? ""].filter(Boolean);
  }

  #close() {
    this.#stream?.close();
    this.#stream = null;
  }

  /** A hidden tab gives up its stream, since a browser has only six connections to a server. */
  #listen() {
    const isWanted =
      !document.hidden &&
      this.state === "connected" &&
      this.runs.some((run) => run.name === this.#run);
    if (!isWanted) this.#close();
    if (!isWanted || this.#stream) return;
    this.#stream = new EventSource(`${runPath(this.#run)}/events`);
    this.#stream.onmessage = (event) => {
      if (this.#learn(this.#run, JSON.parse(event.data))) this.changed();
    };
    this.#stream.onerror = () => this.#close();
  }
}
