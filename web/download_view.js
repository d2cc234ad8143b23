// The run as a file, in each output format.
import { card, fill, h } from "./dom.js";
import { count } from "./format.js";
import { pruningNote } from "./node_details.js";

/** @import {Scene} from "./types.js" */

/** @type {Record<string, [string, string]>} extensions, and what each is for */
const FORMAT_NOTES = {
  pcprof: [".pcprof", "Everything, with the spread over ranks. Every profconcat command reads it."],
  html: [".html", "This page as one offline file, to copy or mail."],
  svg: [".svg", "A flame graph with zoom and search."],
  pstats: [".prof", "For pstats, snakeviz and gprof2dot."],
  "pstats-py2": [".py2.prof", "For the pstats of Python 2."],
  speedscope: [".speedscope.json", "For speedscope."],
  pprof: [".pb.gz", "For pprof."],
  folded: [".folded", "Folded stacks, for flamegraph.pl and inferno."],
  pyinstrument: [".pyisession", "For pyinstrument --load."],
  "vmprof-json": [".vmprof.json", "For vmprof's viewers."],
};

/** In the metric at hand. @param {Scene} scene */
async function prunedParts({ ask, summary }) {
  const [tree, inverse, details] = await Promise.all([
    ask("tree"),
    ask("tree", { inverted: true }),
    ask("function"),
  ]);
  const ranks = await ask("rank-details").catch(() => null);
  const detailed = ranks?.rows.length ?? 0;
  const lines = [
    pruningNote(tree, false),
    pruningNote(inverse, true),
    details.found > details.details.length &&
      `The table has the ${count(details.details.length)} heaviest functions of ${count(details.found)}.`,
    !details.complete && "A function's values by rank are there only where they are a rank's largest.",
    details.population > Math.max(detailed, 1) &&
      `${count(detailed)} of ${count(details.population)} ranks have their own details, those of the findings first.`,
    summary.resident.length + summary.heap.length > 0 &&
      "Memory plots gain no detail on zooming, and only the lowest ranks have their own.",
    summary.timeline.length > 0 &&
      "Timelines have their heaviest calls, and only the lowest ranks have one.",
  ].filter(Boolean);
  return lines.length ? lines : ["Nothing."];
}

export class DownloadView {
  #note = h("p", "note");
  #list = h("div", "downloads");
  #pruned = h("div");
  element = h(
    "div",
    "scroll",
    h("div", "cards", card("Download", this.#note, this.#list), this.#pruned),
  );

  /** @param {Scene} scene */
  async show(scene) {
    const { source, run, summary, query } = scene;
    const usual = Object.keys(FORMAT_NOTES);
    const place = (/** @type {string} */ format) =>
      usual.includes(format) ? usual.indexOf(format) : usual.length;
    const formats = summary.formats.split(", ").sort((a, b) => place(a) - place(b));
    const urls = await Promise.all(
      formats.map((format) => source.fileUrl(run, format, query.get("metric") ?? "")),
    );
    const input = urls.some(Boolean) ? `${run}.pcprof` : "DUMPS";
    const offline = urls.some(Boolean)
      ? "This file holds the whole profile, from which profconcat makes the other formats."
      : "The whole profile is too large for this file. profconcat makes each format from the dumps.";
    fill(
      this.#note,
      source.isLive ? "Formats that hold one metric get the one that is chosen above." : offline,
    );
    const rows = formats.flatMap((format, i) => {
      const [extension, purpose] = FORMAT_NOTES[format] ?? [`.${format}`, ""];
      const [href, name] = [urls[i], run + extension];
      const way = href
        ? h("a", { href, download: name }, name)
        : h("code", "", `profconcat ${input} --format ${format} -o ${name}`);
      return [h("b", "", format), h("span", "", purpose), way];
    });
    fill(this.#list, ...rows);
    if (source.isLive) return;
    const lines = await prunedParts(scene);
    const rest = h(
      "p",
      "note",
      "Totals are whole. ",
      h("code", "", "profconcat view"),
      " on the dumps shows all of it.",
    );
    fill(
      this.#pruned,
      card("What this file pruned", h("ul", "", ...lines.map((line) => h("li", "", line))), rest),
    );
  }
}
