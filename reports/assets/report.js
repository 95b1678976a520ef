"use strict";
// Stepping and deep links. Text reaches the page only through textContent and cloned nodes.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const targetOf = (link) => document.getElementById(link.getAttribute("href").slice(1));
const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(milliseconds < 10000 ? 2 : 1)} s`;
const steppers = new WeakMap();

class Stepper {
  constructor(diagram) {
    this.rows = [...diagram.querySelectorAll(".row")];
    this.allSteps = diagram.querySelector(".all-steps");
    this.inspector = element("aside", { className: "inspector", ariaLive: "polite" });
    this.back = element("button", { type: "button", onclick: () => this.move(-1) }, "← Back");
    this.next = element("button", { type: "button", onclick: () => this.move(1) }, "Next →");
    const tools = diagram.querySelector(".tools");
    tools.prepend(element("span", {}, this.back, " ", this.next), element("span", { className: "dim" }, "Click a step, or use the arrow keys."));
    this.ticks = this.addClock(tools);
    // A link can name a step only of the diagram that its story or run opens with.
    const owner = diagram.closest("details[id]");
    this.anchor = owner?.querySelector(".diagram") === diagram ? owner.id : "";
    diagram.append(this.inspector);
    diagram.classList.add("live");
    diagram.addEventListener("keydown", (event) => this.onKey(event));
    diagram.addEventListener("click", (event) => {
      const row = event.target.closest(".row");
      if (!row || event.target.closest(".detail")) return;
      event.preventDefault();
      this.go(row);
    });
    this.allSteps?.addEventListener("change", () => this.select(this.shown().includes(this.current) ? this.current : this.decisive()));
    this.select(this.decisive());
  }

  shown() {
    return this.rows.filter((row) => this.allSteps?.checked || !row.classList.contains("minor"));
  }

  // The step to start on: where it goes wrong, or the guard that keeps the loop turning, or the last one.
  decisive() {
    const shown = this.shown();
    const tests = [".marked", ".loop .row:has(.why)", ".loop .row"];
    return tests.map((test) => shown.find((row) => row.matches(test))).find(Boolean) ?? shown.at(-1);
  }

  addClock(tools) {
    const timed = this.rows.filter((row) => row.dataset.at);
    const end = Math.max(0, ...timed.map((row) => +row.dataset.at));
    if (!end) return new Map();
    const ticks = timed.map((row) => {
      const tick = element("button", { type: "button", tabIndex: -1, title: seconds(+row.dataset.at), onclick: () => this.go(row) });
      tick.classList.toggle("marked", row.classList.contains("marked"));
      tick.style.left = `${(100 * row.dataset.at) / end}%`;
      return [row, tick];
    });
    const scale = element("span", {}, element("small", {}, "0 s"), element("small", {}, seconds(end)));
    tools.append(element("div", { className: "clock" }, scale, ...ticks.map(([, tick]) => tick)));
    return new Map(ticks);
  }

  onKey(event) {
    const by = { ArrowDown: 1, ArrowRight: 1, j: 1, ArrowUp: -1, ArrowLeft: -1, k: -1, Home: -Infinity, End: Infinity }[event.key];
    if (!by || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    this.move(by);
  }

  move(by) {
    const shown = this.shown();
    this.go(shown[Math.min(Math.max(shown.indexOf(this.current) + by, 0), shown.length - 1)]);
  }

  go(row) {
    if (!row) return;
    if (!this.shown().includes(row)) this.allSteps.checked = true;
    this.select(row);
    row.querySelector("summary").focus({ preventScroll: true });
    row.scrollIntoView({ block: "nearest" });
    const number = row.querySelector(".n").textContent;
    if (this.anchor && number) history.replaceState(null, "", `#${this.anchor}:${number}`);
  }

  goTo(number) {
    this.go(this.rows.find((row) => row.querySelector(".n").textContent === number));
  }

  select(row) {
    if (!row) return;
    for (const [each, on] of [[this.current, false], [row, true]]) {
      if (!each) continue;
      each.classList.toggle("current", on);
      each.querySelector("details").open = on;
      this.ticks.get(each)?.classList.toggle("current", on);
    }
    this.current = row;
    const shown = this.shown();
    this.back.disabled = row === shown[0];
    this.next.disabled = row === shown.at(-1);
    this.inspect(row);
  }

  inspect(row) {
    const detail = row.querySelector(".detail");
    for (const link of detail.querySelectorAll("a.cite")) {
      if (link.matches(".step a") && detail.querySelector(".why")) continue;
      const source = targetOf(link).cloneNode(true);
      source.removeAttribute("id");
      link.parentElement.after(source);
      link.remove();
    }
    const number = row.querySelector(".n").textContent;
    const last = this.rows.findLast((each) => !each.classList.contains("minor"))?.querySelector(".n").textContent;
    const kind = row.matches(".seen") ? "observed" : row.matches(".inferred") ? "inferred" : row.matches(".loop .row") ? "repeats" : "";
    const title = [number ? `Step ${number} of ${last}` : "Bookkeeping", kind, row.dataset.at && seconds(+row.dataset.at)];
    const said = [...row.querySelectorAll(".note, .sample, .call, .flag")].map((part) => element("p", {}, part.textContent));
    this.inspector.replaceChildren(element("h4", {}, title.filter(Boolean).join(" · ")), ...said, detail.cloneNode(true));
  }
}

// A story that several results share is in the file once, and is copied to wherever it is opened.
const pristine = new Map();
function borrow(notice) {
  const home = targetOf(notice.firstElementChild);
  notice.replaceWith((pristine.get(home) ?? home.querySelector(":scope > .told")).cloneNode(true));
}

function enliven(root) {
  const showing = (selector) => [...root.querySelectorAll(selector)].filter((each) => !each.closest("details:not([open])"));
  showing(".told-at").forEach(borrow);
  for (const diagram of showing(".diagram:not(.live)")) {
    const told = diagram.closest(".told");
    if (told && !pristine.has(told.parentElement)) pristine.set(told.parentElement, told.cloneNode(true));
    steppers.set(diagram, new Stepper(diagram));
  }
}

function follow() {
  const [id, step] = location.hash.slice(1).split(":");
  const target = id && document.getElementById(id);
  if (!target) return;
  for (let at = target; at; at = at.parentElement) {
    if (at.matches("details")) at.open = true;
    if (at.matches(".run")) document.querySelector(`.filter [value="${at.dataset.verdict}"]`).checked = true;
  }
  enliven(target.closest("details") ?? target);
  target.scrollIntoView();
  if (step) steppers.get(target.querySelector(".diagram"))?.goTo(step);
}

document.addEventListener("toggle", (event) => event.target.open && enliven(event.target), true);
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash === location.hash) follow();
});
addEventListener("hashchange", follow);
enliven(document);
follow();
document.documentElement.dataset.ready = performance.now();
