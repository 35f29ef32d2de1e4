// Charts, as SVG.

const SERIES_TONES = ["converted", "error", "pass", "crash", "imprecise", "fallback", "hang", "invalid"];
const seriesTone = (index) => SERIES_TONES[index % SERIES_TONES.length];

function extent(values) {
  let low = Infinity;
  let high = -Infinity;
  for (const value of values) {
    if (value <= 0 || value >= 1e300) continue;
    low = Math.min(low, value);
    high = Math.max(high, value);
  }
  return low <= high ? [low, high] : [1, 1];
}

/** `at` gives a place from 0 to 1. Zero and infinity lie at the ends. */
function logAxis(label, values, base = 10) {
  const log = base === 2 ? Math.log2 : Math.log10;
  const [low, high] = extent(values);
  const margin = Math.max((log(high) - log(low)) * 0.06, 0.5);
  const from = log(low) - margin;
  const to = log(high) + margin;
  const step = Math.ceil((to - from) / 7);
  const ticks = [];
  for (let power = Math.ceil(from / step) * step; power <= to; power += step) {
    const value = base ** power;
    if (base === 10) ticks.push([value, short(value)]);
    else if (power >= 0) ticks.push([value, power <= 10 ? String(value) : `2^${power}`]);
  }
  for (let power = Math.floor(from); base === 10 && to - from < 3 && power <= to; power += 1) {
    const between = [2, 5].map((digit) => digit * 10 ** power).filter((value) => log(value) >= from && log(value) <= to);
    ticks.push(...between.map((value) => [value, short(value)]));
  }
  return { label, ticks, at: (value) => Math.min(Math.max((log(value) - from) / (to - from), 0), 1) };
}

function linearAxis(label, top, text = short) {
  return { label, ticks: [0, 0.25, 0.5, 0.75, 1].map((share) => [share * top, text(share * top)]), at: (value) => value / top };
}

/** `marks` takes the two functions that turn values into coordinates. */
function chart(xAxis, yAxis, marks) {
  const [left, right, top, bottom] = [62, 508, 10, 232];
  const x = (value) => left + xAxis.at(value) * (right - left);
  const y = (value) => bottom - yAxis.at(value) * (bottom - top);
  const grid = (x1, y1, x2, y2) => shape("line", { class: "grid", x1, y1, x2, y2 });
  const words = (text, attributes) => shape("text", { "text-anchor": "middle", ...attributes }, text);
  return shape("svg", { viewBox: "0 0 520 270", role: "img", "aria-label": `${yAxis.label} against ${xAxis.label}` },
    xAxis.ticks.map(([value, text]) => [grid(x(value), top, x(value), bottom), words(text, { x: x(value), y: bottom + 15 })]),
    yAxis.ticks.map(([value, text]) => [grid(left, y(value), right, y(value)), words(text, { x: left - 6, y: y(value) + 4, "text-anchor": "end" })]),
    words(xAxis.label, { x: (left + right) / 2, y: bottom + 33 }),
    words(yAxis.label, { transform: `translate(11 ${(top + bottom) / 2}) rotate(-90)` }),
    marks(x, y));
}

const curve = (points, verdict) =>
  shape("polyline", { class: "curve", style: tone(verdict), points: points.map((point) => point.map((each) => each.toFixed(1))).join(" ") });
const dot = (cx, cy, verdict, title) => shape("circle", { class: "dot", style: tone(verdict), cx, cy, r: 4 }, shape("title", {}, title));

/** Each of `series` has a `name`, a `tone` and `values`. */
function cumulativeChart(label, series) {
  const drawn = series.filter((each) => each.values.length > 0);
  const xAxis = logAxis(label, drawn.flatMap((each) => extent(each.values)));
  const yAxis = linearAxis("cases at or below", 1, (share) => `${share * 100}%`);
  const steps = (x, y, values) => {
    const sorted = Float64Array.from(values).sort();
    const stride = Math.ceil(sorted.length / 400);
    const points = [[x(0), y(0)]];
    for (let done = 0; done < sorted.length;) {
      const next = Math.min(done + stride, sorted.length);
      points.push([x(sorted[next - 1]), y(done / sorted.length)], [x(sorted[next - 1]), y(next / sorted.length)]);
      done = next;
    }
    return [...points, [x(Infinity), y(1)]];
  };
  return [chart(xAxis, yAxis, (x, y) => drawn.map((each) => curve(steps(x, y, each.values), each.tone))),
    el("p", {}, drawn.map((each) => chip(each.tone, each.name)))];
}

function samplesChart(label, values) {
  const present = values.filter((value) => value !== null && value < 1e300);
  const xAxis = linearAxis("repeat", Math.ceil(values.length / 4) * 4);
  return chart(xAxis, linearAxis(label, Math.max(...present, 0) * 1.1 || 1), (x, y) =>
    values.map((value, i) => present.includes(value) && dot(x(i + 1), y(value), "converted", short(value))));
}

/** Each part is a verdict, for its colour; a count; and a name. */
function stackedBar(parts) {
  return el("div", { class: "bar" }, parts.filter(([, count]) => count > 0).map(([verdict, count, name = verdict]) =>
    el("span", { style: `${tone(verdict)}; flex: ${count}`, title: `${whole(count)} ${name}` })));
}

const heatCell = (share, text) => el("td", { class: "heat tight", style: `--share: ${Math.round(share * 40)}%` }, text);

/** The output from first element to last, with each stretch as red as it is wrong. */
function damageStrip(map) {
  return [el("div", { class: "strip", role: "img", "aria-label": "where the output is wrong" }, map.map((share) =>
    el("span", { style: `--share: ${share > 0 ? 35 + Number(share) * 65 : 0}%`, title: `${Math.round(share * 100)}% wrong` }))),
  el("div", { class: "ends" }, el("span", {}, "first element"), el("span", {}, "last"))];
}
