// The view in the URL: #/RUN/VIEW?NAME=VALUE. The list of runs is #/.

/** @import {Parameters} from "./types.js" */

/** @param {string} text */
export function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

export function currentAddress() {
  const [path, ...rest] = location.hash.slice(1).split("?");
  const [run = "", view = ""] = path.split("/").slice(1).map(decoded);
  return { run, view, query: new URLSearchParams(rest.join("?")) };
}

/** Leaves out what is empty or false. @param {Parameters} parameters */
export function queryOf(parameters) {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(parameters))
    if (value || value === 0) query.set(name, value === true ? "1" : String(value));
  return query;
}

/** @param {string} run @param {string} view @param {Parameters} parameters */
export function addressOf(run, view, parameters = {}) {
  const query = String(queryOf(parameters));
  return `#/${run && `${encodeURIComponent(run)}/${view}`}${query && `?${query}`}`;
}

/** The parameters that all views of a run share. */
export const SHARED_PARAMETERS = ["metric", "base", "from", "to"];

/** Another view of this run, in the same metric and window. @param {string} view @param {Parameters} parameters */
export function viewAddress(view, parameters = {}) {
  const { run, query } = currentAddress();
  const shared = Object.fromEntries(SHARED_PARAMETERS.map((name) => [name, query.get(name)]));
  return addressOf(run, view, { ...shared, ...parameters });
}

/** The two times of the selected window, or none. @param {URLSearchParams} query */
export function windowOf(query) {
  const [from, to] = ["from", "to"].map((name) => Number(query.get(name)));
  return from >= 0 && to > from ? [from, to] : [];
}

/** Spaces around it are no part of it. @param {URLSearchParams} query */
export const searchOf = (query) => (query.get("search") ?? "").trim();

/** @param {string} address @param {boolean} replaces  the last step of the history */
export function navigate(address, replaces = false) {
  if (address === location.hash) return;
  history[replaces ? "replaceState" : "pushState"](null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

/** Changes some parameters of the view at hand. @param {Parameters} changes @param {boolean} replaces */
export function amend(changes, replaces = false) {
  const { run, view, query } = currentAddress();
  navigate(addressOf(run, view, { ...Object.fromEntries(query), ...changes }), replaces);
}

/** @template {{id: string}} Row @param {Row} frame */
export const openFunction = (frame) => navigate(viewAddress("functions", { function: frame.id }));
