// Support, error and latency, over the whole run.

const RAN = ["pass", "wrong", "imprecise", "inconclusive", "fallback", "unjudged"];
const ERROR_EDGES = [0, 1e-6, 1e-4, 1e-2, 1e-1, 1];

/** For each backend, the values that `valueOf` gives for its rows, less the nulls. */
function seriesOf({ backends, columns }, valueOf) {
  const series = backends.map((name, i) => ({ name, tone: seriesTone(i), values: [] }));
  columns.backend.forEach((backend, row) => {
    const value = valueOf(row);
    if (value !== null) series[backend].values.push(value);
  });
  return series;
}

const hasValues = (series) => series.some((each) => each.values.length > 0);

function overlapCard(results) {
  const { columns, verdicts, backends } = results;
  const ran = seriesOf(results, (row) => (RAN.includes(verdicts[columns.verdict[row]]) ? columns.case[row] : null)).map((each) => new Set(each.values));
  const both = (a, b) => [...a].filter((each) => b.has(each)).length;
  const cell = (count) => heatCell(count / results.cases.length, whole(count));
  return card("Cases that both backends ran",
    el("div", { class: "scroll" }, table(["", ...backends], ran.map((own, i) => [backends[i], ...ran.map((other) => cell(both(own, other)))]))));
}

function bucketsCard(results, errors) {
  const { columns, extras } = results;
  const heads = ["0", ...ERROR_EDGES.slice(1).map((edge) => `≤ ${short(edge)}`), "> 1", "not comparable", "not measured"];
  const bucketOf = (row) => {
    if (columns.error[row] === null) return heads.length - (extras.get(row)?.incomparable ? 2 : 1);
    return ERROR_EDGES.filter((edge) => edge < columns.error[row]).length;
  };
  const rows = seriesOf(results, bucketOf).map(({ name, values }, backend) => {
    const counts = heads.map(() => 0);
    for (const bucket of values) counts[bucket] += 1;
    return [name, ...counts.map((count) => heatCell(count / values.length, whole(count))), el("td", { class: "tight" }, short(median(errors[backend].values)))];
  });
  return card("Cases by their largest absolute error", el("div", { class: "scroll" }, table(["Backend", ...heads, "median"], rows)));
}

const median = (values) => (values.length > 0 ? Float64Array.from(values).sort()[values.length >> 1] : null);

function errorsSection(results) {
  const units = seriesOf(results, (row) => results.columns.units[row]);
  const errors = seriesOf(results, (row) => results.columns.error[row]);
  return (hasValues(units) || hasValues(errors)) && section("errors", "Errors",
    el("div", { class: "columns" },
      hasValues(units) && card("In units of each case's own rounding noise", cumulativeChart("worst error; the left edge is within a few ULP", units)),
      hasValues(errors) && card("Absolute", cumulativeChart("largest error; the left edge is 0", errors))),
    hasValues(errors) && bucketsCard(results, errors));
}

/** Each row's time over that of its case on the backend `baseline`; or, for -1, on its own baseline. */
function latencyRatios(results, baseline) {
  const { columns, extras } = results;
  const times = new Map();
  columns.backend.forEach((backend, row) => {
    if (backend === baseline) times.set(columns.case[row], columns.ms[row]);
  });
  return seriesOf(results, (row) => {
    const base = baseline < 0 ? extras.get(row)?.baseline_ms : times.get(columns.case[row]);
    return base > 0 && columns.ms[row] > 0 && columns.backend[row] !== baseline ? columns.ms[row] / base : null;
  }).filter((each) => each.values.length > 0);
}

function latencyCards(ratios) {
  const rows = ratios.map(({ name, values }) => {
    const faster = values.filter((ratio) => ratio < 1).length;
    const slower = values.length - faster;
    return [name, ...[`${short(median(values))}×`, whole(faster), whole(slower)].map((text) => el("td", { class: "tight" }, text)),
      stackedBar([["pass", faster, "faster"], ["error", slower, "slower"]])];
  });
  return [card("Ratio of times", cumulativeChart("time over the baseline's; below 1 is faster", ratios)),
    card("Faster and slower", el("div", { class: "scroll" }, table(["Backend", "Median", "Faster", "Slower", ""], rows)))];
}

function latencySection({ results, baseline }) {
  const times = seriesOf(results, (row) => results.columns.ms[row]);
  if (!hasValues(times)) return null;
  const options = times.flatMap(({ name, values }, i) => (values.length > 0 ? [[i, name]] : []));
  if (hasValues(latencyRatios(results, -1))) options.unshift([-1, "each case's own baseline"]);
  const cards = el("div", { class: "columns" });
  const chooser = menu("Baseline", options, draw);
  function draw() {
    const ratios = latencyRatios(results, Number(chooser.value));
    cards.replaceChildren(...(hasValues(ratios) ? latencyCards(ratios) : []), card("Times", cumulativeChart("median milliseconds", times)));
  }
  if (baseline) chooser.value = results.backends.indexOf(baseline);
  draw();
  return section("latency", "Latency", options.length > 1 && el("label", { class: "row" }, "Baseline", chooser), cards);
}
