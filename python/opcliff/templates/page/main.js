// The head of the page, and the order of its sections.

function outcomesCard(results, ranked) {
  const rows = countVerdicts(results, ranked).map((counts, backend) =>
    [results.backends[backend], stackedBar([...counts]), [...counts].map(([verdict, count]) => chip(verdict, `${whole(count)} ${verdict}`))]);
  return el("div", { id: "outcomes", class: "card scroll" }, table(["Backend", "Share", "Verdicts"], rows));
}

function environmentsSection(environments) {
  const facts = (environment) => Object.entries(environment).flatMap(([group, members]) =>
    (typeof members === "object" ? Object.entries(members ?? {}).map(([key, value]) => [`${group}.${key}`, String(value)]) : [[group, String(members)]]));
  return section("environments", "Environments", environments.map((environment) => folded({ class: "card" },
    [environment.backend, environment.worker, environment.host?.os, environment.host?.cpu].filter(Boolean).join(" · "),
    () => table(["Key", "Value"], facts(environment)))));
}

function switchTheme() {
  const { dataset } = document.documentElement;
  const dark = dataset.theme ? dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  dataset.theme = dark ? "light" : "dark";
}

function drawPage() {
  const data = JSON.parse(document.getElementById("data").textContent);
  const { results } = data;
  results.extras = new Map(results.extras);
  const ranked = rowsByUrgency(results);
  const sections = [findingsSection(data.findings), resultsSection(data, ranked),
    results.backends.length > 1 && section("support", "Support", overlapCard(results)),
    errorsSection(results), latencySection(data), environmentsSection(data.environments)].filter(Boolean);
  document.title = data.title;
  filled(document.getElementById("top"), {}, [
    el("div", { class: "row" }, el("h1", {}, data.title),
      el("nav", { class: "row" }, sections.map(({ id }) => el("a", { href: `#${id}` }, id[0].toUpperCase() + id.slice(1)))),
      el("button", { id: "theme", onclick: switchTheme }, "Light / dark")),
    soft([plural(ranked.length, "result"), data.runs[0]?.started, data.runs[0]?.command].filter(Boolean).join(" · ")),
    data.notes.map((note) => el("p", { class: "note" }, note)), outcomesCard(results, ranked)]);
  document.querySelector("main").append(...sections);
}

drawPage();
