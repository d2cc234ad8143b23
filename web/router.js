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

/** Another view of this run, in the same metric. @param {string} view @param {Parameters} parameters */
export function viewAddress(view, parameters = {}) {
  const { run, query } = currentAddress();
  return addressOf(run, view, {
    metric: query.get("metric"),
    base: query.get("base"),
    ...parameters,
  });
}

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
