// A chart over time, as stacked bars or as lines. It is placed in percent, so it fits any width with no redraw.

import { el, svg } from "./dom.js";
import { compact, count, duration, moment } from "./format.js";

const TOP = 8;
const BASE = 148;
const DAY = 86400;
const ROUND_SECONDS = [10, 15, 30, 60, 120, 300, 900, 1800, 3600, 7200, 21600, 43200];

// A scale has the levels to label, and says how far up a value lies, from 0 to 1.
function countScale(points, series) {
  const most = Math.max(1, ...points.map((point) => series.reduce((sum, { key }) => sum + point[key], 0)));
  const power = 10 ** Math.floor(Math.log10(most / 4));
  const step = Math.max(1, [1, 2, 5, 10].find((each) => each * power >= most / 4) * power);
  const levels = Array.from({ length: Math.ceil(most / step) + 1 }, (_, index) => index * step);
  return { levels, share: (value) => value / levels.at(-1) };
}

// Logarithmic, or one cold start would flatten all the rest.
function timeScale(points, series) {
  const power = (ms) => Math.log10(Math.max(ms, 0.01));
  const powers = points.flatMap((point) => series.map(({ key }) => point[key])).filter((ms) => ms !== null).map(power);
  const low = powers.length ? Math.floor(Math.min(...powers)) : 0;
  const high = Math.max(low + 1, Math.ceil(Math.max(...powers)));
  const levels = Array.from({ length: high - low + 1 }, (_, index) => 10 ** (low + index));
  return { levels, share: (ms) => (power(ms) - low) / (high - low) };
}

function timeAxis(points, step, x) {
  const least = (points.length * step) / (step >= 7 * DAY ? 3 : 4.2);
  const whole = Math.max(step, DAY);
  const gap = ROUND_SECONDS.find((each) => each >= least && each % step === 0) ?? Math.ceil(least / whole) * whole;
  const offset = new Date().getTimezoneOffset() * 60;
  const part = step >= 7 * DAY ? [0, 10] : gap >= DAY ? [5, 10] : [11, gap < 60 ? 19 : 16];
  const mark = (at, index) => [
    svg("line", { class: "axis", x1: x(index), x2: x(index), y1: BASE, y2: BASE + 4 }),
    svg("text", { x: x(index), y: BASE + 18, "text-anchor": "middle" }, moment(at * 1000).slice(...part)),
  ];
  return points.map(({ at }, index) => (at - offset) % gap < step && mark(at, index));
}

function bars(points, series, x, y) {
  return points.map((point, index) => {
    let below = 0;
    return series.map(({ key, tone }) => {
      const bottom = y(below);
      const height = Math.max(bottom - y((below += point[key])), 1);
      const box = { x: x(index + 0.1), width: x(0.8), y: bottom - height, height };
      return point[key] > 0 && svg("rect", { class: `mark ${tone}`, ...box });
    });
  });
}

function lines(points, series, x, y) {
  return series.map(({ key, tone }) =>
    points.map((point, index) => {
      if (point[key] === null) return null;
      const [cx, cy, next] = [x(index + 0.5), y(point[key]), points[index + 1]?.[key] ?? null];
      return [
        svg("circle", { class: `mark ${tone}`, cx, cy, r: 1.8 }),
        next !== null && svg("line", { class: `trace ${tone}`, x1: cx, y1: cy, x2: x(index + 1.5), y2: y(next) }),
      ];
    }),
  );
}

// The pointer and the arrow keys pick a step, whose figures are then spelt out. The listeners keep nothing of their
// own, since a refresh leaves them on a plot whose steps it has changed.
function pick(plot, index) {
  const texts = JSON.parse(plot.dataset.steps);
  const cursor = plot.querySelector(".cursor");
  const readout = plot.parentNode.querySelector(".readout");
  if (index === null) {
    delete plot.dataset.picked;
    cursor.setAttribute("width", 0);
    readout.textContent = "";
    return;
  }
  const picked = Math.max(0, Math.min(texts.length - 1, index));
  plot.dataset.picked = picked;
  cursor.setAttribute("width", `${100 / texts.length}%`);
  cursor.setAttribute("x", `${(100 * picked) / texts.length}%`);
  readout.textContent = texts[picked];
}

function explore(plot) {
  const length = () => JSON.parse(plot.dataset.steps).length;
  plot.addEventListener("pointermove", (event) => {
    const box = plot.getBoundingClientRect();
    pick(plot, Math.floor(((event.clientX - box.left) / box.width) * length()));
  });
  plot.addEventListener("keydown", (event) => {
    const from = Number(plot.dataset.picked ?? length());
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: length(), Escape: null }[event.key];
    if (to === undefined) return;
    event.preventDefault();
    pick(plot, to);
  });
  for (const name of ["pointerleave", "blur"]) plot.addEventListener(name, () => pick(plot, null));
}

export function chart({ title, unit, points, step, series, isTime = false }) {
  const { levels, share } = (isTime ? timeScale : countScale)(points, series);
  const x = (index) => `${(index / points.length) * 100}%`;
  const y = (value) => BASE - share(value) * (BASE - TOP);
  const cursor = svg("rect", { class: "cursor", y: TOP, height: BASE - TOP, width: 0 });
  const label = `${title}, ${unit}. The arrow keys read out each step.`;
  const plot = svg(
    "svg",
    { height: BASE + 22, tabindex: 0, role: "img", "aria-label": label, "data-key": title },
    levels.map((level, index) => [
      svg("line", { class: index ? "grid" : "axis", x1: 0, x2: "100%", y1: y(level), y2: y(level) }),
      svg("text", { x: -6, y: y(level) + 4, "text-anchor": "end" }, (isTime ? duration : compact)(level)),
    ]),
    timeAxis(points, step, x),
    cursor,
    (isTime ? lines : bars)(points, series, x, y),
  );
  const readout = el("p", { class: "readout", "aria-live": "polite" });
  const texts = points.map((point) => {
    const figures = series.map(({ key, name }) => `${name} ${(isTime ? duration : count)(point[key])}`);
    return `${moment(point.at * 1000).slice(5)} · ${figures.join(" · ")}`;
  });
  plot.dataset.steps = JSON.stringify(texts);
  explore(plot);
  const legend = series.map(({ name, tone }) => el("span", { class: `key ${tone}` }, name));
  const heading = el("h2", {}, title, " ", el("small", {}, unit));
  return el("section", { class: "card chart" }, heading, plot, el("div", { class: "legend" }, legend, readout));
}
