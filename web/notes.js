// What is amiss with a run. It stands above every view, since it bears on every number.

/** @import {Scene} from "./types.js" */

/** @param {Scene} scene @param {string} view */
export function notesOf({ summary, warnings, query }, view) {
  const { cut, empty, unreadable, not_final } = summary.info;
  const kinds = [
    [summary.missing, "Missing", "no dump was read"],
    [cut, "Cut", "what was whole is counted"],
    [empty, "Empty", "left out"],
    [unreadable, "Unreadable", "left out"],
    [not_final, "Not final", "still running, or killed after the last dump"],
  ];
  const lines = kinds.map(
    ([ranks, kind, effect]) =>
      ranks && `${kind}: rank${/\D/.test(ranks) ? "s" : ""} ${ranks} (${effect}).`,
  );
  const metric = view === "memory" ? "" : (query.get("metric") ?? "");
  const isLeaks = view === "memory" ? query.has("leaks") : metric.startsWith("leaked_");
  const isMemory = view === "memory" || summary.info.metrics.some(({ name }) => name === "peak_bytes");
  return [
    ...lines,
    ...warnings,
    ...(isMemory ? summary.memory_notes : []),
    ...(isLeaks ? summary.leak_notes : []),
  ].filter(Boolean);
}
