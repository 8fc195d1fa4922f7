"use strict";
const byId = (id) => document.getElementById(id);
const { steps, quiz, blank } = JSON.parse(byId("data").textContent);
const main = document.querySelector("main");
const svg = main.querySelector("svg");
const drawn = new Map([...svg.querySelectorAll(".node, .edge")].map((part) => [part.id, part]));
const stepOf = new Map(steps.map((step) => [step.card, step]));
const boxesOf = new Map(); // a quiz's input boxes, by step

let shown = quiz ? steps.length : 0; // how many steps have had their turn
let current = null;

// A step's card, the arrows that feed it, and whatever else appears with it.
function partsOf(step) {
  const arrows = step.feeds.flatMap((feed) => [`${feed}--${step.card}`, `${step.card}--${feed}`]);
  return [step.card, ...arrows, ...step.extras].map((id) => drawn.get(id)).filter(Boolean);
}

function mark(name, parts) {
  const marked = new Set(parts);
  for (const part of drawn.values()) part.classList.toggle(name, marked.has(part));
}

// --- Stepping ---

function describe(step) {
  byId("caption").className = step ? step.phase : "";
  byId("reveal").hidden = !step || isSolved(step);
  if (step) {
    byId("rule").textContent = step.title;
    byId("arithmetic").textContent = isSolved(step) ? step.arithmetic : "Type the answer, then Enter.";
  } else {
    byId("rule").textContent = quiz ? "Fill in the deltas." : "Step with the buttons or the arrow keys.";
    byId("arithmetic").textContent = "Point at a card to light up the paths that feed it.";
  }
}

function select(step) {
  current = step;
  mark("current", step ? [drawn.get(step.card)] : []);
  describe(step);
}

function go(count) {
  shown = Math.max(0, Math.min(count, steps.length));
  const waiting = new Set(steps.slice(shown).flatMap(partsOf));
  // An arrow, or a dotted line, waits for both of its ends.
  for (const [id, part] of drawn) {
    if (id.split("--").some((end) => waiting.has(drawn.get(end)))) waiting.add(part);
  }
  mark("waiting", waiting);
  const step = steps[shown - 1] ?? null;
  trace(null);
  select(step);
  byId("position").textContent = `Step ${shown} of ${steps.length}${step ? `: ${step.phase}` : ""}`;
  byId("back").disabled = byId("restart").disabled = shown === 0;
  byId("next").disabled = byId("finish").disabled = shown === steps.length;
  if (step) bringIntoView(step);
  else main.scrollTo(0, 0);
}

// Not scrollIntoView, which would also scroll the notebook around the page.
function bringIntoView(step) {
  const [card, view] = [drawn.get(step.card), main].map((part) => part.getBoundingClientRect());
  const shift = (start, end) => {
    const isInside = card[start] >= view[start] && card[end] <= view[end];
    return isInside ? 0 : (card[start] + card[end] - view[start] - view[end]) / 2;
  };
  main.scrollBy(shift("left", "right"), shift("top", "bottom"));
}

// --- Pointing: light up every path that leads to a card, within its own pass ---

function trace(start) {
  const lit = [];
  const reached = new Set(start ? [start] : []);
  for (const step of reached) {
    lit.push(...partsOf(step), ...step.feeds.map((feed) => drawn.get(feed)));
    for (const feed of step.feeds) {
      if (stepOf.get(feed)?.phase === start.phase) reached.add(stepOf.get(feed));
    }
  }
  mark("lit", lit);
  svg.classList.toggle("tracing", Boolean(start));
}

// --- The quiz ---

const answers = steps.flatMap((step) => step.answer.map(Number)).filter(Number.isFinite);
const roundOff = 1e-6 * Math.min(1, Math.max(0, ...answers.map(Math.abs)));

function isRight(typed, answer) {
  const text = typed.trim().replaceAll("−", "-").replace(",", ".").replace(/∞|inf.*/i, "Infinity");
  if (Number.isNaN(answer)) return text.toLowerCase() === "nan";
  const [top, bottom = "1", ...more] = text.split("/");
  const value = top === "" || more.length ? NaN : Number(top) / Number(bottom);
  if (!Number.isFinite(answer)) return value === answer;
  // Working from rounded numbers is fine, and so is rounding to two or more decimals.
  const decimals = /^[-+]?\d*\.(\d{2,})$/.exec(text)?.[1].length;
  const rounding = decimals && value !== 0 ? 0.51 * 10 ** -decimals : 0;
  return Math.abs(value - answer) <= Math.max(0.01 * Math.abs(answer), rounding, roundOff);
}

function isSolved(step) {
  return (boxesOf.get(step) ?? []).every((box) => ["right", "revealed"].includes(box.className));
}

function showScore() {
  const boxes = [...boxesOf.values()].flat();
  const right = boxes.filter((box) => box.className === "right").length;
  byId("score").textContent = boxes.length ? `${right} of ${boxes.length} right` : "";
}

function addBox(step, cell, answer) {
  const holder = document.createElementNS(svg.namespaceURI, "foreignObject");
  // From the corners, not getBBox: a notebook may load the page while it is hidden and has no size.
  for (const [axis, extent] of [["x", "width"], ["y", "height"]]) {
    const corners = Array.from(cell.points, (point) => point[axis]);
    holder.setAttribute(axis, Math.min(...corners));
    holder.setAttribute(extent, Math.max(...corners) - Math.min(...corners));
  }
  const box = holder.appendChild(document.createElement("input"));
  box.setAttribute("aria-label", step.title);
  box.addEventListener("focus", () => select(step));
  box.addEventListener("change", () => {
    box.className = box.value.trim() ? (isRight(box.value, answer) ? "right" : "wrong") : "";
    box.setAttribute("aria-invalid", box.className === "wrong");
    describe(step);
    showScore();
  });
  drawn.get(step.card).appendChild(holder);
  return box;
}

function reveal(step) {
  boxesOf.get(step).forEach((box, i) => {
    if (box.className === "right") return;
    box.value = Number(Number(step.answer[i]).toPrecision(3));
    box.className = "revealed";
    box.readOnly = true;
  });
  describe(step);
}

// --- Wiring ---

for (const step of steps) {
  const card = drawn.get(step.card);
  const cells = [...card.querySelectorAll(`polygon[fill="${blank}"]`)].slice(0, step.answer.length);
  boxesOf.set(step, cells.map((cell, i) => addBox(step, cell, Number(step.answer[i]))));
  card.addEventListener("mouseenter", () => {
    if (card.classList.contains("waiting")) return;
    trace(step);
    describe(step);
  });
  card.addEventListener("mouseleave", () => {
    trace(null);
    describe(current);
  });
}

const moves = {
  restart: () => go(0),
  back: () => go(shown - 1),
  next: () => shown < steps.length && go(shown + 1),
  finish: () => go(steps.length),
};
const keys = { Home: "restart", ArrowLeft: "back", ArrowRight: "next", End: "finish" };
for (const [id, move] of Object.entries(moves)) byId(id).addEventListener("click", move);
document.addEventListener("keydown", (event) => {
  const typing = event.target.matches("input");
  if (!(event.key in keys) || typing || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  moves[keys[event.key]]();
});
byId("reveal").addEventListener("click", () => reveal(current));
byId("zoom").addEventListener("click", () => {
  const zoomed = Math.max(svg.width.baseVal.value, 1.5 * svg.querySelector("g").getBoundingClientRect().width);
  main.style.setProperty("--zoomed-width", `${zoomed}px`);
  byId("zoom").textContent = main.classList.toggle("zoomed") ? "Zoom out" : "Zoom in";
});

// A tall picture scrolls, rather than shrink until it cannot be read.
const { width, height } = svg.viewBox.baseVal;
main.style.setProperty("--legible-height", `min(${0.9 * height}px, ${(100 * height) / width}vw)`);

go(shown);
select(null);
const firstQuestion = steps.find((step) => step.answer.length);
if (firstQuestion) bringIntoView(firstQuestion);
showScore();
