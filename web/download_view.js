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

/** A file name as one word of a shell, and no option. @param {string} name */
function shellWord(name) {
  const path = name.startsWith("-") ? `./${name}` : name;
  return /^[\w./+-]+$/.test(path) ? path : `'${path.replaceAll("'", "'\\''")}'`;
}

/** pstats has no units, and its viewers take any value for seconds. @param {string} format @param {string} metric */
function unitWarning(format, metric) {
  const isMisread = format.startsWith("pstats") && !metric.endsWith(":seconds");
  return isMisread && h("span", "grew", ` It will show the metric ${metric.split(":")[0]} as if it were seconds.`);
}

/** In the metric at hand. @param {Scene} scene */
async function prunedParts({ ask, summary }) {
  const [tree, inverse, details] = await Promise.all([
    ask("tree"),
    ask("tree", { inverted: true }),
    ask("function"),
  ]);
  const ranks = await ask("rank-details").catch(() => null); // only the first metric has them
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
    summary.timed.length > 0 && "The Timeline follows only a few functions, and no other view uses its window.",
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
    const input = urls.some(Boolean) ? shellWord(`${run}.pcprof`) : "DUMPS";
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
      const command =
        format === "html"
          ? h("span", "status", "You are reading it.")
          : h("code", "", `profconcat ${input} --format ${format} -o ${shellWord(name)}`);
      return [
        h("b", "", format),
        h("span", "", purpose, href && unitWarning(format, scene.metric)),
        href ? h("a", { href, download: name }, name) : command,
      ];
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
