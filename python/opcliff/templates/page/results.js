// The operator × backend matrix, and the cases under it. `results` is in columns, of numbers that
// stand for entries of its lists.

const searchWords = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);

function hasWords(text, words) {
  const lower = text.toLowerCase();
  return words.every((word) => lower.includes(word));
}

/** The rows of the results, the worst verdicts first. */
function rowsByUrgency({ columns, verdicts }) {
  const groups = VERDICTS.map(() => []);
  const ranks = verdicts.map((verdict) => VERDICTS.indexOf(verdict));
  columns.verdict.forEach((verdict, row) => groups[ranks[verdict]].push(row));
  return groups.flat();
}

/** For each backend, how many of the rows have each verdict; in the order of the rows. */
function countVerdicts({ columns, backends, verdicts }, rows) {
  const counts = backends.map(() => new Map());
  for (const row of rows) {
    const own = counts[columns.backend[row]];
    const verdict = verdicts[columns.verdict[row]];
    own.set(verdict, (own.get(verdict) ?? 0) + 1);
  }
  return counts;
}

function caseDetail(data, row) {
  const { columns, texts, ops, case_ops: caseOps, extras } = data.results;
  const extra = extras.get(row) ?? {};
  const environment = data.environments[columns.environment[row]];
  return [soft(caseOps[columns.case[row]].map((op) => ops[op]).join(", ")),
    environment.host && soft(`On ${[environment.worker, environment.host.os, environment.host.cpu].filter(Boolean).join(", ")}`),
    extra.map && damageStrip(extra.map), columns.detail[row] > 0 && el("pre", {}, texts[columns.detail[row]]),
    extra.times && samplesChart("milliseconds", extra.times), extra.errors && samplesChart("largest error", extra.errors)];
}

/** For a failure that did not repeat in every run. */
const rateChip = (rate) => rate && chip("rate", `${rate[0]} of ${rate[1]} runs`);

function casesTable(data, rows) {
  const { columns, cases, backends, verdicts, texts, extras } = data.results;
  const number = (value) => el("td", { class: "tight" }, short(value));
  const timed = columns.ms.some((value) => value !== null);
  return pagedTable(["Case", "Backend", "Verdict", "Error", ...(timed ? ["ms"] : []), "What happened"], rows, (row) => [
    cases[columns.case[row]], backends[columns.backend[row]],
    [chip(verdicts[columns.verdict[row]]), rateChip(extras.get(row)?.rate), extras.get(row)?.known && chip("known")],
    number(columns.error[row]), ...(timed ? [number(columns.ms[row])] : []),
    folded({}, texts[columns.headline[row]] || "details", () => caseDetail(data, row))]);
}

/** The operators that a result counts for: all of its case's, unless it is a failure of a graph. */
const operatorsOf = (results, row) => results.extras.get(row)?.at_fault ?? results.case_ops[results.columns.case[row]];

function matrixTable(results, rows, choose) {
  const byOperator = new Map();
  for (const row of rows) {
    for (const op of operatorsOf(results, row)) {
      if (!byOperator.has(op)) byOperator.set(op, []);
      byOperator.get(op).push(row);
    }
  }
  const worst = (op) => VERDICTS.indexOf(results.verdicts[results.columns.verdict[byOperator.get(op)[0]]]);
  const order = [...byOperator.keys()].sort((a, b) => worst(a) - worst(b) || (results.ops[a] < results.ops[b] ? -1 : 1));
  return pagedTable(["Operator", ...results.backends], order, (op) => [
    el("button", { class: "link", onclick: () => choose(op, "", "") }, results.ops[op]),
    ...countVerdicts(results, byOperator.get(op)).map((counts, backend) => [...counts].map(([verdict, count]) =>
      el("button", { class: "chip", style: tone(verdict), onclick: () => choose(op, backend, verdict) }, `${whole(count)} ${verdict}`)))]);
}

function resultsSection(data, ranked) {
  const { results } = data;
  const { columns } = results;
  const search = el("input", { id: "search", type: "search", placeholder: "Search operators, cases and messages", "aria-label": "Search results", oninput: draw });
  const backendMenu = menu("Backend", [["", "Every backend"], ...results.backends.map((name, i) => [i, name])], draw);
  const verdictMenu = menu("Verdict", [["", "Every verdict"], ["problem", "All but pass"],
    ...VERDICTS.filter((name) => results.verdicts.includes(name)).map((name) => [name, name])], draw);
  const reset = el("button", { onclick: () => { search.value = ""; choose(null, "", ""); } }, "Show all");
  const matrix = el("div", { id: "matrix", class: "card" });
  const cases = el("div", { id: "cases", class: "card" });
  let operator = null;

  function choose(op, backend, verdict) {
    [operator, backendMenu.value, verdictMenu.value] = [op, backend, verdict];
    draw();
  }

  function draw() {
    const words = searchWords(search.value);
    const [backend, verdict] = [backendMenu.value, verdictMenu.value];
    const wanted = results.verdicts.map((name) => (verdict === "problem" ? name !== "pass" : !verdict || name === verdict));
    const textOf = (row) => [results.cases[columns.case[row]], results.backends[columns.backend[row]], results.verdicts[columns.verdict[row]],
      results.texts[columns.headline[row]], ...results.case_ops[columns.case[row]].map((op) => results.ops[op])].join(" ");
    const rows = ranked.filter((row) => wanted[columns.verdict[row]] && (!backend || columns.backend[row] === Number(backend)) &&
      (operator === null || operatorsOf(results, row).includes(operator)) && (words.length === 0 || hasWords(textOf(row), words)));
    reset.hidden = operator === null && !backend && !verdict && words.length === 0;
    matrix.replaceChildren(rows.length > 0 ? matrixTable(results, rows, choose) : soft("Nothing matches."));
    cases.replaceChildren(el("h3", {}, `${plural(rows.length, "result")}${operator === null ? "" : ` with ${results.ops[operator]}`}`), casesTable(data, rows));
  }

  draw();
  return section("results", "Operators and backends", el("div", { class: "row" }, search, backendMenu, verdictMenu, reset), matrix, cases);
}
