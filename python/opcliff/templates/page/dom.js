// Elements. Text from a run is only ever appended as text, never parsed.

const VERDICTS = ["crash", "wrong", "hang", "out_of_memory", "error", "invalid", "imprecise",
  "inconclusive", "fallback", "unsupported", "skipped", "converted", "unjudged", "pass"];

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

const el = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const whole = (value) => value.toLocaleString("en-US");
const plural = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

function short(value) {
  if (value === null || Number.isNaN(value)) return "";
  if (value >= 1e300) return "inf";
  if (value !== 0 && (value < 1e-3 || value >= 1e5)) return value.toExponential(1).replace(".0e", "e").replace("+", "");
  return String(Number(value.toPrecision(3)));
}

const tone = (verdict) => `--tone: var(--${VERDICTS.includes(verdict) ? verdict : "soft"})`;
const chip = (verdict, text = verdict) => el("span", { class: "chip", style: tone(verdict) }, text);
const soft = (text) => el("p", { class: "soft" }, text);
const section = (id, heading, ...children) => el("section", { id }, el("h2", {}, heading), children);
const card = (heading, ...children) => el("div", { class: "card" }, el("h3", {}, heading), children);

/** A cell is its content, or a `td` already. */
const tableRow = (cells) => el("tr", {}, cells.map((cell) => (cell?.tagName === "TD" ? cell : el("td", {}, cell))));

function table(heads, rows) {
  return el("table", {}, el("thead", {}, el("tr", {}, heads.map((head) => el("th", {}, head)))),
    el("tbody", {}, rows.map(tableRow)));
}

/** Draws only the rows that are asked for, so that any number of items costs the same. */
function pagedTable(heads, items, cellsOf, step = 100) {
  const drawn = table(heads, []);
  const more = el("button", { onclick: extend });
  let shown = 0;
  function extend() {
    drawn.tBodies[0].append(...items.slice(shown, shown + step).map((item) => tableRow(cellsOf(item))));
    shown = Math.min(shown + step, items.length);
    more.textContent = `Show more (${whole(items.length - shown)} left)`;
    more.hidden = shown === items.length;
  }
  extend();
  return el("div", { class: "scroll tall" }, drawn, el("p", {}, more));
}

/** `content` is called when it is first opened. */
function folded(attributes, summary, content) {
  const details = el("details", attributes, el("summary", {}, summary));
  details.addEventListener("toggle", () => filled(details, {}, [content()]), { once: true });
  return details;
}

function menu(label, options, onchange) {
  return el("select", { "aria-label": label, onchange },
    options.map(([value, text]) => el("option", { value }, text)));
}

function copyButton(label, text) {
  async function copy(event) {
    const button = event.currentTarget;
    try {
      await navigator.clipboard.writeText(text);
    } catch {
      // A page that is not served securely has no such interface.
      const area = document.body.appendChild(el("textarea", { style: "position: fixed; opacity: 0" }, text));
      area.select();
      document.execCommand("copy");
      area.remove();
    }
    button.textContent = "Copied";
    setTimeout(() => { button.textContent = label; }, 1500);
  }
  return el("button", { onclick: copy }, label);
}
