// The findings.

function quantityText({ quantity, of, axis, axes }) {
  if (quantity === "numel") return `elements of ${of}`;
  if (quantity === "product") return `axes ${axes.join(" × ")} of ${of}`;
  return axis === -1 ? `last axis of ${of}` : `axis ${axis} of ${of}`;
}

function boundaryPicture({ x: across, y: up, points }) {
  const axisOf = (quantity, i) => logAxis(quantityText(quantity), points.map((point) => point[i]), 2);
  const span = (quantity, place) => [place(quantity.min ?? 0), place(quantity.max ?? Infinity)];
  const bounded = [across, up].some((quantity) => "min" in quantity || "max" in quantity);
  const marks = (x, y) => {
    const [[left, right], [bottom, top]] = [span(across, x), span(up, y)];
    return [bounded && shape("rect", { class: "region", x: left, y: top, width: Math.max(right - left, 1), height: Math.max(bottom - top, 1) }),
      points.map(([a, b, fails]) => {
        const title = shape("title", {}, `${whole(a)}, ${whole(b)}: ${fails ? "fails" : "works"}`);
        return fails ? shape("path", { class: "fails", d: `M${x(a) - 3} ${y(b) - 3}l6 6m0 -6l-6 6` }, title)
          : shape("circle", { class: "works", cx: x(a), cy: y(b), r: 4.5 }, title);
      })];
  };
  return [chart(axisOf(across, 0), axisOf(up, 1), marks),
    el("p", { class: "soft" }, chip("wrong", "× fails"), chip("pass", "○ works"),
      `Each mark is a run.${bounded ? " The shaded sizes meet the conditions." : ""}`)];
}

function errorPicture(points) {
  // An error within a few ULP is recorded as 0, and one that is not finite as text.
  const units = points.map((point) => (typeof point.noise_units === "number" ? Math.max(point.noise_units, 1) : Infinity));
  const marks = (x, y) => [curve(points.map((point, i) => [x(point.elements), y(units[i])]), "soft"),
    points.map((point, i) => dot(x(point.elements), y(units[i]), point.verdict, `${whole(point.elements)}: ${point.verdict}`))];
  return [chart(logAxis("elements", points.map((point) => point.elements), 2), logAxis("error, in noise units", units), marks),
    soft("The error grows with size, so there is no threshold.")];
}

function damagePicture(mismatch, which) {
  if (!mismatch?.bad) return null;
  const total = mismatch.shape.reduce((product, size) => product * size, 1);
  return [soft(`${which} [${mismatch.shape.join(", ")}]: ${whole(mismatch.bad)} of ${plural(total, "element")}` +
    (mismatch.pattern ? `, ${mismatch.pattern}` : "")), damageStrip(mismatch.map)];
}

function runsTable(finding) {
  const outcome = (run) => chip({ works: "pass", fails: "wrong" }[run.outcome] ?? run.verdict, run.outcome);
  const rows = [{ group: "Nothing", change: finding.inputs ?? "", outcome: "fails" }, ...finding.runs]
    .map((run) => [el("td", { class: "tight soft" }, run.group), run.change, outcome(run)]);
  return el("div", { class: "scroll tall" }, table(["Changed", "To", "Result"], rows));
}

function findingBody(finding) {
  const part = (heading, content) => content && [el("h3", {}, heading), content];
  const list = (lines) => lines?.length > 0 && el("ul", {}, lines.map((line) => el("li", {}, line)));
  const siteText = (site) => [site.op, site.module && `in ${site.module}`, site.file && `at ${site.file}:${site.line}`].filter(Boolean).join(" ");
  const sameMap = JSON.stringify(finding.mismatch?.shape) === JSON.stringify(finding.original_mismatch?.shape);
  const damage = [damagePicture(finding.mismatch, "Reduced case"), !sameMap && damagePicture(finding.original_mismatch, "Original case")];
  return [el("p", {}, finding.headline), finding.code && el("pre", {}, finding.code),
    el("div", { class: "columns" },
      el("div", {}, part("It needs", list(finding.needs)), part("Where in the model", list(finding.sites?.map(siteText))),
        part("Boundary", finding.curve?.length > 0 ? errorPicture(finding.curve) : finding.boundary && boundaryPicture(finding.boundary)),
        part("Where the output is wrong", damage.some(Boolean) && damage),
        part("What is at fault", finding.cause && el("p", {}, finding.cause)),
        part("Where to file it", finding.project && el("p", {}, `${finding.project.name}: ${finding.project.tracker}`)),
        part("Workarounds", list(finding.workarounds)), part("Notes", list(finding.notes)),
        finding.complete === false && soft("There was no time to finish this finding. `opcliff explain case.yaml` goes on with it.")),
      el("div", {}, part("Works and fails", runsTable(finding)))),
    finding.detail && el("pre", {}, finding.detail),
    el("div", { class: "row" }, el("h3", {}, `${finding.name}/repro.py`), copyButton("Copy repro.py", finding.repro), copyButton("Copy bug report", finding.report)),
    finding.repro_fails === false && el("p", { class: "note" }, "This script did not show the fault in a process of its own; case.yaml does."),
    el("pre", {}, finding.repro)];
}

function findingsSection(findings) {
  const cards = findings.map((finding) => folded({ class: "card finding" },
    [chip(finding.verdict), finding.known && chip("known"), finding.title], () => findingBody(finding)));
  if (cards.length === 1) cards[0].open = true;
  const filter = (event) => {
    const words = searchWords(event.target.value);
    findings.forEach((finding, i) => { cards[i].hidden = !hasWords([finding.title, finding.backend, finding.verdict, ...finding.ops].join(" "), words); });
  };
  return section("findings", `Findings (${whole(findings.length)})`,
    findings.length === 0 && soft("None. `opcliff explain` turns a failing case into one, and `opcliff hunt` looks for them."),
    findings.length > 8 && el("div", { class: "row" }, el("input", { type: "search", placeholder: "Search findings", "aria-label": "Search findings", oninput: filter })),
    cards);
}
