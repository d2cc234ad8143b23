// The verdict and each finding, with links to its rank, function and window.
import { viewAddress } from "./router.js";
import { h, link } from "./dom.js";
import { seconds } from "./format.js";

/** @import {Balance, Finding, Scene} from "./types.js" */

/** A finding adds up a function's lines, which the table lists apart. @param {Finding} finding */
function functionLink({ id, name, worst_line, lines = 1 }) {
  const whole = lines > 1 && worst_line;
  return link(viewAddress("functions", { function: worst_line ?? id, whole, search: whole && name }), name);
}

/** @param {Finding} finding @param {Scene} scene */
function linksOf(finding, { summary }) {
  const { rank, from, to, name, kind } = finding;
  const timeline = from === null ? viewAddress("timeline") : viewAddress("timeline", { from, to });
  return h(
    "p",
    "links",
    h("span", "badge", kind),
    rank !== null &&
      link(viewAddress("ranks", { rank }), ["threads", "workers"].includes(kind) ? `The ${kind} of rank ${rank}` : `Rank ${rank} beside the mean`),
    name && functionLink(finding),
    summary.timed.length > 0 &&
      link(timeline, from === null ? "Over time" : `From ${seconds(from)} to ${seconds(to ?? 0)}`),
  );
}

/** The verdict has the first finding's sentence already. @param {Balance} balance @param {Scene} scene */
export function verdictOf(balance, scene) {
  const verdict =
    balance.verdict ??
    "There are no ranks to compare: this run is one rank, or its ranks were already added up.";
  return [
    h("p", "verdict", verdict),
    balance.stacks && h("pre", { class: "stacks", "aria-label": "Where each rank is" }, balance.stacks),
    ...balance.findings.flatMap((finding, i) => [
      i > 0 && h("p", "finding", `${finding.sentence}.`),
      linksOf(finding, scene),
    ]),
    ...(balance.caveats ?? []).map((caveat) => h("p", "note", caveat)),
  ];
}
