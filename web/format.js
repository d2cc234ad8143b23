// Numbers as the command line writes them: three significant digits, or all before the point.

/** @param {number} number @param {boolean} isWhole */
function digitsOf(number, isWhole) {
  const size = Math.abs(number);
  if (size > 0 && size < 0.1) return String(Number(number.toPrecision(3)));
  const decimals = isWhole || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2;
  return number.toFixed(decimals).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** @param {number} number */
export const count = (number) => digitsOf(number, Number.isInteger(number));

/** @param {number} number */
export function seconds(number) {
  const units = ["s", "ms", "µs", "ns"];
  let unit = 0;
  for (; number && Math.abs(number) < 0.9995 && unit + 1 < units.length; unit++) number *= 1000;
  return `${digitsOf(number, !number)} ${units[unit]}`;
}

/** @param {number} number */
export function bytes(number) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
  let unit = 0;
  for (; Math.abs(number) >= 1023.5 && unit + 1 < units.length; unit++) number /= 1024;
  return `${digitsOf(number, !unit && Number.isInteger(number))} ${units[unit]}`;
}

/** @param {string} unit @returns {(number: number) => string} */
export function formatOf(unit) {
  if (unit === "seconds") return seconds;
  if (unit === "bytes") return bytes;
  return unit === "count" ? count : (number) => `${count(number)} ${unit}`;
}

/** What shares are taken of. @param {{total: number, absolute_total?: number}} head */
export const wholeOf = (head) => head.absolute_total ?? head.total;

/** A share has no sign, as in pprof. @param {number} part @param {number} whole */
export function percent(part, whole) {
  if (!whole) return "–";
  const share = Math.abs((100 * part) / whole);
  return share > 0 && share < 0.05 ? "<0.1%" : `${share.toFixed(1)}%`;
}

/** @param {string} text  of a number @param {number} sign */
export const signed = (text, sign) => (sign > 0 ? `+${text}` : text.replace("-", "−"));

/** @param {number} before @param {number} after */
export function growth(before, after) {
  if (!before) return after ? "new" : "–";
  if (after / before >= 10) return `×${count(after / before)}`;
  return signed(`${((100 * (after - before)) / Math.abs(before)).toFixed(1)}%`, after - before);
}

/** @param {number} number @param {string} noun */
export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} unixTime */
export const dateOf = (unixTime) => new Date(unixTime * 1000).toLocaleString("sv-SE");

/** @param {{rank: number, host: string | null}} row */
export const rankName = (row) => `Rank ${row.rank}${row.host ? ` on ${row.host}` : ""}`;

/** A frame of one of the command line's reports. @param {{name: string, file: string, line: number}} frame */
export function placed({ name, file, line }) {
  const base = file.slice(file.lastIndexOf("/") + 1);
  return { name, file, place: base && line ? `${base}:${line}` : base };
}

/** Only A to Z, as in the daemon's search. @param {string} text */
const lowered = (text) => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

/** Whether a search finds a frame, in any way that the page prints it. @param {string} search */
export function finderOf(search) {
  const wanted = lowered(search);
  return (/** @type {{name: string, place: string, file: string}} */ { name, place, file }) =>
    lowered(`${name} ${place}\n${file}${place.match(/:\d+$/)?.[0] ?? ""}`).includes(wanted);
}

/** The search that finds a function. @param {{name: string, place: string}} frame */
export const searchFor = ({ name, place }) => `${name} ${place}`.trim();

/** The numbers in a list such as "2-4,8", or its first `most`. @param {string} list @param {number} most */
export function ranksIn(list, most) {
  const ranks = [];
  for (const [, first, last = first] of list.matchAll(/(?:^|,)(\d+)(?:-(\d+))?/g))
    for (let rank = Number(first); rank <= Number(last) && ranks.length < most; rank++)
      ranks.push(rank);
  return ranks;
}
