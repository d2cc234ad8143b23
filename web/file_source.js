// Answers that job/output/html.c has put in this very file.
import { decoded, queryOf } from "./router.js";
import { finderOf } from "./format.js";

/** @import {Answers, Details, Parameters, Subtree, Source} from "./types.js" */

/** The parameters that tell the answers to one topic apart, beside the metric. */
const ANSWER_PARAMETERS = ["rank", "of", "series", "inverted", "split", "show-all", "leaks"];

export class LeftOut extends Error {}

export const embeddedAnswers = () => [...document.querySelectorAll("script[data-topic]")];

/** The file's name stands for the run, so that two reports can be told apart. */
export const ownName = () =>
  (location.protocol !== "about:" && // as in a notebook's frame
    decoded(location.pathname.replace(/^.*\/|\.html?$/gi, ""))) ||
  "report";

/** @param {Element} element */
function contentOf(element) {
  const text = atob(element.textContent ?? "");
  const content = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) content[i] = text.charCodeAt(i);
  return new Blob([content]);
}

/** @param {Element} element */
async function unpack(element) {
  const answer = await new Response(
    contentOf(element).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

/** @param {Subtree} subtree @param {Parameters} parameters */
function searchSubtree(subtree, { search, id }) {
  const finds = finderOf(String(search));
  const found = subtree.frames.map((frame) => (id ? frame.id === id : finds(frame)));
  /** @type {boolean[]} */
  const covered = [];
  /** @type {Answers["search"]} */
  const result = { matched: 0, partial: false };
  for (const node of subtree.nodes) {
    const isInside = covered[node.parent ?? -1];
    const isCovered = isInside || found[node.frame ?? -1];
    covered.push(isCovered);
    if (isCovered && !isInside) result.matched += node.weight ?? node.value;
    if (isCovered) result.heaviest ??= node.id; // the nodes come heaviest first
    if (!isCovered && node.more) result.partial = true;
  }
  return result;
}

/** @returns {Source} */
export function fileSource() {
  const elements = embeddedAnswers();
  /** @type {Map<Element, Promise<any>>} */
  const unpacked = new Map();
  /** @type {string | undefined} made once, since the browser keeps each copy */
  let profileUrl;

  /** @param {string} topic @param {Parameters} parameters */
  function find(topic, parameters) {
    const query = queryOf(parameters);
    return elements.find(
      (element) =>
        element.getAttribute("data-topic") === topic &&
        [null, query.get("metric")].includes(element.getAttribute("data-metric")) &&
        ANSWER_PARAMETERS.every((name) => element.getAttribute(`data-${name}`) === query.get(name)),
    );
  }

  /** @param {string} topic @param {Parameters} parameters */
  async function read(topic, parameters) {
    const element = find(topic, parameters);
    if (!element)
      throw new LeftOut(
        "This file left that out to stay small. Running profconcat view on the dumps shows it.",
      );
    if (!unpacked.has(element)) unpacked.set(element, unpack(element));
    return unpacked.get(element);
  }

  return {
    isLive: false,
    firstMetric:
      document.querySelector("script[data-metric]")?.getAttribute("data-metric") ?? undefined,
    forget() {},
    holds: (topic, parameters) => Boolean(find(topic, parameters)),

    async ask(_run, topic, parameters) {
      if (topic === "history") return { points: [] };
      if (topic === "rank-details") return read(topic, { ...parameters, rank: null });
      if (topic === "search") return searchSubtree(await read("tree", parameters), parameters);
      if (topic !== "functions") return read(topic, parameters);
      /** @type {Details} */
      const all = await read("function", parameters);
      return { ...all, functions: all.functions.slice(0, all.details.length) };
    },

    async fileUrl(_run, format) {
      const element = format === "pcprof" && find(format, {});
      return element ? (profileUrl ??= URL.createObjectURL(contentOf(element))) : null;
    },
  };
}
