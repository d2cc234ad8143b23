// Answers from the daemon.
import { queryOf } from "./router.js";

/** @import {Source} from "./types.js" */

const REMEMBERED_ANSWERS = 24;
export const UNREACHABLE = 0;

export class HttpError extends Error {
  /** @param {string} message @param {number} status  of HTTP, or UNREACHABLE */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** @param {string} run */
export const runPath = (run) => `/api/v1/runs/${encodeURIComponent(run)}`;

/** @param {string} path @param {AbortSignal} [signal] */
export async function request(path, signal) {
  const unreachable = () => {
    throw new HttpError("The daemon does not answer.", UNREACHABLE);
  };
  const response = await fetch(path, { signal }).catch(unreachable);
  const text = await response.text().catch(unreachable);
  const isJson = response.headers.get("Content-Type") === "application/json";
  if (!response.ok || !isJson)
    throw new HttpError(isJson ? JSON.parse(text).error : response.statusText, response.status);
  return { body: JSON.parse(text), headers: response.headers };
}

/** @returns {Source} */
export function liveSource() {
  /** @type {Map<string, {answer: Promise<any>, runs: unknown[]}>} the most recently used last */
  const answers = new Map();
  return {
    isLive: true,
    holds: () => true,

    ask(run, topic, parameters) {
      const route = topic === "history" ? topic : `page/${topic}?${queryOf(parameters)}`;
      const path = `${runPath(run)}/${route}`;
      const answer = answers.get(path)?.answer ?? request(path).then(({ body }) => body);
      answer.catch(() => answers.delete(path));
      answers.delete(path);
      answers.set(path, { answer, runs: [run, parameters.base] });
      if (answers.size > REMEMBERED_ANSWERS) answers.delete([...answers.keys()][0]);
      return answer;
    },

    fileUrl: async (run, format, metric) =>
      `${runPath(run)}/profile?${queryOf({ format, metric, download: true })}`,

    forget(run) {
      for (const [path, { runs }] of answers) if (runs.includes(run)) answers.delete(path);
    },
  };
}
