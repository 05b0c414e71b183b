// Numbers, times and names as people read them.

const formatter = (options) => new Intl.DateTimeFormat(undefined, options).format;
const DAY = formatter({ dateStyle: "medium" });
const UTC_DAY = formatter({ month: "short", day: "numeric", timeZone: "UTC" });
const MOMENT = formatter({ dateStyle: "medium", timeStyle: "short" });

export const day = (time) => DAY(new Date(time));
export const utcDay = (time) => UTC_DAY(new Date(time));
export const moment = (time) => MOMENT(new Date(time));

export const number = (value) => value.toLocaleString();
export const compact = new Intl.NumberFormat(undefined, { notation: "compact" }).format;
export const count = (value, one, many = `${one}s`) => `${number(value)} ${value === 1 ? one : many}`;
export const signed = (value) => (value < 0 ? "−" : "+") + Math.abs(value).toFixed(2);
export const percent = (share) => `${(100 * share).toFixed(2)}%`;
export const sum = (values) => values.reduce((total, value) => total + value, 0);

export function bytes(size) {
  const power = Math.min(Math.floor(Math.log2(Math.max(size, 1)) / 10), 3);
  return `${(size / 1024 ** power).toFixed(power && 1)} ${["B", "KiB", "MiB", "GiB"][power]}`;
}

export const words = (name) => name.replaceAll("_", " ");
export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);
export const cut = (text, most) => (text.length > most ? `${text.slice(0, most - 1).toWellFormed()}…` : text);

/** As the API's `audience` parameter takes it. */
export const audienceName = ({ visibility, agent, team }) =>
  [visibility, agent, team].filter(Boolean).join(" ");
