"use strict";
// Stepping and deep links. Text reaches the page only through textContent and cloned nodes.

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const targetOf = (link) => document.getElementById(link.getAttribute("href").slice(1));
const seconds = (milliseconds) => `${(milliseconds / 1000).toFixed(milliseconds < 10000 ? 2 : 1)} s`;
const steppers = new Map();
const isShowing = (each) => !each.parentElement.closest("details:not([open])");
const diagramsOf = (owner) => [...owner.querySelectorAll(".diagram")].filter((each) => each.closest("details[id]") === owner);

// The controls and the keys belong to one diagram at a time.
let active;
function activate(stepper) {
  active?.diagram.classList.remove("active");
  active = stepper;
  active?.diagram.classList.add("active");
}

function heightInView(part) {
  const box = part.getBoundingClientRect();
  return isShowing(part) ? Math.max(0, Math.min(box.bottom, innerHeight) - Math.max(box.top, 0)) : 0;
}

function activateInView() {
  if (active && heightInView(active.diagram)) return;
  const live = [...steppers.values()].filter((each) => isShowing(each.diagram));
  const [largest] = live.filter((each) => heightInView(each.diagram)).sort((a, b) => heightInView(b.diagram) - heightInView(a.diagram));
  activate(largest ?? [active, ...live].find((each) => live.includes(each) && heightInView(each.owner)));
}

class Stepper {
  constructor(diagram) {
    this.rows = [...diagram.querySelectorAll(".row")];
    this.allSteps = diagram.querySelector(".all-steps");
    this.inspector = element("aside", { className: "inspector", ariaLive: "polite" });
    this.back = element("button", { type: "button", onclick: () => this.move(-1) }, "← Back");
    this.next = element("button", { type: "button", onclick: () => this.move(1) }, "Next →");
    this.controls = element("div", { className: "controls" }, this.back, this.next, element("span", { className: "dim" }, "Click a step, or use the arrow keys."));
    this.ticks = this.addClock(diagram.querySelector(".tools"));
    this.diagram = diagram;
    this.owner = diagram.closest("details[id]");
    this.addLinks();
    diagram.prepend(this.controls);
    diagram.append(this.inspector);
    diagram.classList.add("live");
    diagram.addEventListener("click", (event) => {
      activate(this);
      const row = event.target.closest(".row");
      if (!row || event.target.closest(".detail, a")) return;
      event.preventDefault();
      this.go(row);
    });
    this.allSteps?.addEventListener("change", () => this.select(this.shown().includes(this.current) ? this.current : this.decisive()));
    this.select(this.decisive());
  }

  // A step is #story:5 in the story's first diagram, and #story:2:5 in its second. Bookkeeping after it is 5.1, 5.2.
  addLinks() {
    const place = diagramsOf(this.owner).indexOf(this.diagram) + 1;
    let [number, minor] = [0, 0];
    for (const row of this.rows) {
      [number, minor] = row.matches(".minor") ? [number, minor + 1] : [number + 1, 0];
      row.dataset.step = minor ? `${number}.${minor}` : number;
      const href = `#${this.owner.id}:${place > 1 ? `${place}:` : ""}${row.dataset.step}`;
      row.append(element("a", { className: "link", href, ariaLabel: "Link to this step" }, "#"));
    }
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

  // Keys that also scroll the page are taken only while the focus is in the story.
  onKey(event) {
    const inside = this.owner.contains(document.activeElement) || document.activeElement === document.body && this.owner.matches(":target");
    const vertical = inside ? { ArrowDown: 1, ArrowUp: -1, Home: -Infinity, End: Infinity } : {};
    const by = { ArrowRight: 1, j: 1, ArrowLeft: -1, k: -1, ...vertical }[event.key];
    if (!by || event.altKey || event.ctrlKey || event.metaKey || event.shiftKey) return;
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
    activate(this);
    this.select(row);
    if (!this.controls.contains(document.activeElement)) row.querySelector("summary").focus({ preventScroll: true });
    this.reveal(row);
    history.replaceState(null, "", row.querySelector(":scope > .link").getAttribute("href"));
  }

  // Between the lanes' header and the controls. Of a row that is taller than that, the top shows.
  reveal(row) {
    const top = document.querySelector("nav").offsetHeight + this.diagram.querySelector(".heads").offsetHeight + 8;
    const bottom = innerHeight - this.controls.offsetHeight - 8;
    const box = row.getBoundingClientRect();
    scrollBy(0, Math.min(box.top - top, Math.max(box.bottom - bottom, 0)));
  }

  goTo(step) {
    this.go(this.rows.find((row) => row.dataset.step === step));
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
    // A button that is really disabled loses the focus.
    this.back.ariaDisabled = row === shown[0];
    this.next.ariaDisabled = row === shown.at(-1);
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
  const showing = (selector) => [...root.querySelectorAll(selector)].filter(isShowing);
  showing(".told-at").forEach(borrow);
  for (const diagram of showing(".diagram:not(.live)")) {
    const told = diagram.closest(".told");
    if (told && !pristine.has(told.parentElement)) pristine.set(told.parentElement, told.cloneNode(true));
    steppers.set(diagram, new Stepper(diagram));
  }
  return steppers.get(showing(".diagram")[0]);
}

function unfold(target) {
  let outermost = target;
  for (let at = target; at; at = at.parentElement) {
    if (at.matches("details") && !at.open) (outermost = at).open = true;
    if (at.matches(".run")) document.querySelector(`.filter [value="${at.dataset.verdict}"]`).checked = true;
  }
  enliven(outermost);
  keepFilter();
}

function decoded(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text;
  }
}

function follow() {
  const [id, ...place] = decoded(location.hash.slice(1)).split(":");
  const target = id && document.getElementById(id);
  if (!target) return;
  unfold(target);
  target.scrollIntoView();
  if (!target.matches("details")) return;
  target.querySelector("summary").focus({ preventScroll: true });
  activate(enliven(target));
  const diagram = place.length && diagramsOf(target)[(place.at(-2) ?? 1) - 1];
  if (!diagram) return;
  unfold(diagram);
  steppers.get(diagram).goTo(place.at(-1));
}

// The verdicts that are hidden stand in the address, as in ?hide=ok,blocked.
const filters = [...document.querySelectorAll(".filter input")];
function keepFilter() {
  const hidden = filters.filter((box) => !box.checked).map((box) => box.value).join();
  const address = new URL(location);
  if (hidden === (address.searchParams.get("hide") ?? "")) return;
  hidden ? address.searchParams.set("hide", hidden) : address.searchParams.delete("hide");
  history.replaceState(null, "", address);
}

const hiddenAtFirst = new URL(location).searchParams.get("hide")?.split(",") ?? [];
for (const box of filters) {
  box.checked = !hiddenAtFirst.includes(box.value);
  box.addEventListener("change", keepFilter);
}
document.addEventListener("toggle", ({ target }) => {
  if (target.parentElement.matches(".row")) return;
  const first = target.open && enliven(target);
  const byReader = target.firstElementChild === document.activeElement;
  first && byReader && !target.contains(active?.diagram) ? activate(first) : activateInView();
}, true);
document.addEventListener("click", (event) => {
  if (event.target.closest("a")?.hash !== location.hash) return;
  event.preventDefault();
  follow();
});
document.addEventListener("keydown", (event) => active?.onKey(event));
addEventListener("scroll", activateInView, { passive: true });
addEventListener("hashchange", follow);
enliven(document);
follow();
document.documentElement.dataset.ready = performance.now();
