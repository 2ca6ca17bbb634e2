// Numbers and times as people read them. A figure that is not known is a dash.

const known = (form) => (value) => (value === null || value === undefined ? "–" : form(value));
const short = (value) => value.toLocaleString("en", { maximumSignificantDigits: 3 });

export const count = known((value) => value.toLocaleString("en"));

export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const compact = (value) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });

// One failure among many must not round to 100%.
export const percent = known((share) => (share === 1 ? "100%" : `${Math.min(share * 100, 99.9).toFixed(1)}%`));

export const duration = known((ms) => (ms >= 999.5 ? `${short(ms / 1000)} s` : `${short(ms)} ms`));

export const fallbacks = (figures) => count(Object.values(figures.fallbacks).reduce((sum, each) => sum + each));

export function span(seconds) {
  const units = { day: 86400, hour: 3600, minute: 60, second: 1 };
  const [unit, size] = Object.entries(units).find(([, each]) => seconds >= each);
  return seconds === size ? unit : `${seconds / size} ${unit}s`;
}

// Local, as 2026-03-02 09:00:00.
export function moment(time) {
  const date = new Date(time);
  return new Date(date - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}
