// A diff on the page: loading its files as they are needed, and moving between them.

import { commentOn, placeComments } from "./line_comments.js";
import { $, $$, main, parse } from "./page.js";

const ROW_HEIGHT = 20;
const BATCH_FILES = 100;
const BATCH_ROWS = 800;
const AHEAD_ROWS = 20_000; // Loaded unasked, so that the browser's own search finds them.
const wide = matchMedia("(min-width: 901px)");

const viewedKey = () => `viewed ${main.dataset.ref}`;
const versionOf = (file) => `${file.dataset.version} ${file.dataset.path}`;
const viewed = () => new Set(JSON.parse(localStorage.getItem(viewedKey()) ?? "[]"));

// What is not loaded yet takes about the room that it will, so the page does not jump.
function reserveRoom(root) {
  for (const body of $$("[data-later]", root)) body.style.height = `${body.dataset.later * ROW_HEIGHT}px`;
}

class DiffView extends HTMLElement {
  near = new Set(); // Bodies that are in sight, or nearly, and not loaded.
  ahead = AHEAD_ROWS;

  connectedCallback() {
    if (this.files) return;
    this.files = $$(".file", this);
    this.links = new Map($$(".file-list a", this).map((link) => [link.hash.slice(1), link]));
    const seen = viewed();
    for (const file of this.files) if (seen.has(versionOf(file))) this.showViewed(file, true);
    reserveRoom(this);
    this.watcher = new IntersectionObserver((entries) => this.onNear(entries), { rootMargin: "1200px" });
    for (const body of $$("[data-later]", this)) this.watcher.observe(body);
    this.addEventListener("click", (event) => this.onClick(event));
    this.addEventListener("input", (event) => this.onInput(event.target));
    if ($(".rail", this)) this.placeList();
    placeComments();
    setTimeout(() => this.loadNext(), 1000);
  }

  disconnectedCallback() {
    queueMicrotask(() => this.isConnected || [this.watcher, this.sizes].forEach((one) => one?.disconnect()));
  }

  // On a wide page the list goes in the side column, below the item's facts.
  placeList() {
    const facts = $("#facts");
    $(".file-list", this).open = wide.matches || this.files.length <= 8;
    this.sizes = new ResizeObserver(() => {
      const below = facts.getBoundingClientRect().bottom - this.getBoundingClientRect().top;
      this.style.setProperty("--facts", `${wide.matches ? Math.max(0, below) : 0}px`);
    });
    for (const part of [facts, $("#requests")]) this.sizes.observe(part);
  }

  onNear(entries) {
    for (const { target, isIntersecting } of entries) this.near[isIntersecting ? "add" : "delete"](target);
    this.loadNext();
  }

  async loadNext() {
    if (this.loading || !this.isConnected) return;
    const wanted = this.near.size ? [...this.near] : this.ahead > 0 ? $$("[open] > [data-later]", this) : [];
    const part = wanted[0]?.closest(".part");
    let rows = 0;
    const batch = wanted
      .filter((body) => part.contains(body))
      .slice(0, BATCH_FILES)
      .filter((body) => rows < BATCH_ROWS && (rows += Number(body.dataset.later)));
    if (!batch.length) return;
    this.ahead -= rows;
    this.loading = true;
    await this.load(batch);
    this.loading = false;
    if (this.near.size) this.loadNext();
    else setTimeout(() => this.loadNext(), 100);
  }

  async load(bodies, show = "") {
    const numbers = bodies.map((body) => body.dataset.number);
    const url = `${bodies[0].closest(".part").dataset.files}&files=${numbers}&show=${show}`;
    const response = await fetch(url).catch(() => null);
    const text = await response?.text().catch(() => null);
    const page = response?.ok && text ? parse(text) : null;
    if (page) reserveRoom(page);
    else this.ahead = 0;
    for (const block of page ? $$("[data-rows]", page) : []) block.style.setProperty("--rows", block.dataset.rows);
    const why = (response?.status !== 401 && text) || "The daemon did not answer.";
    // The browser cannot keep its place by a body that is replaced.
    const anchor = this.current;
    const { top } = anchor.getBoundingClientRect();
    for (const body of bodies) {
      const fresh = (page && $(`[data-number="${body.dataset.number}"]`, page)) || failed(body, why);
      this.near.delete(body);
      this.watcher.unobserve(body);
      body.replaceWith(fresh);
      if (fresh.dataset.later) this.watcher.observe(fresh);
    }
    placeComments();
    const shift = anchor.getBoundingClientRect().top - top;
    if (shift) scrollBy(0, shift);
  }

  onClick(event) {
    const { target } = event;
    const link = target.closest(".file-list a");
    if (link) {
      event.preventDefault();
      this.goTo(document.getElementById(link.hash.slice(1)));
    } else if (target.matches("[data-to-request]")) {
      $("#requests").scrollIntoView({ block: "center" });
    } else if (target.matches("[data-show]")) {
      target.disabled = true;
      this.load([target.closest(".body")], target.dataset.show);
    } else if (target.matches("[data-unfold]")) {
      for (const file of $$(".file", target.closest(".part"))) file.open = true;
    } else if (target.matches(".diff i")) {
      commentOn(target.parentElement, event.shiftKey);
    } else if (target.closest("summary") && !target.closest("label")) {
      keepInSight(target.closest("details"));
    }
  }

  onInput(input) {
    if (input.type === "checkbox") return this.markViewed(input.closest(".file"), input.checked);
    if (input.type !== "search") return;
    const words = input.value.toLowerCase().split(/\s+/);
    for (const link of this.links.values()) link.hidden = !words.every((w) => link.title.toLowerCase().includes(w));
  }

  markViewed(file, done) {
    const seen = viewed();
    seen[done ? "add" : "delete"](versionOf(file));
    localStorage.setItem(viewedKey(), JSON.stringify([...seen].slice(-2000)));
    keepInSight(file);
    this.showViewed(file, done);
  }

  showViewed(file, done) {
    $("summary input", file).checked = done;
    file.open = !done;
    this.links.get(file.id)?.classList.toggle("viewed", done);
  }

  // The file whose header has the focus, while that is in sight; otherwise the one at the top of the window.
  get current() {
    const inSight = (file) => file.getBoundingClientRect().bottom > 40;
    const focused = document.activeElement.closest("diff-view .file");
    if (focused && inSight(focused) && focused.getBoundingClientRect().top < innerHeight) return focused;
    return this.files.find(inSight) ?? this.files.at(-1);
  }

  move(by) {
    const { current } = this;
    const arrived = current.contains(document.activeElement) || current.getBoundingClientRect().top < 40;
    this.goTo(arrived ? (this.files[this.files.indexOf(current) + by] ?? current) : current);
  }

  goTo(file) {
    if (!$("summary input", file).checked) file.open = true;
    file.scrollIntoView();
    $("summary", file).focus({ preventScroll: true });
    this.showPlace();
  }

  showPlace() {
    const link = this.links.get(this.current?.id);
    if (!link || link.ariaCurrent) return;
    $("[aria-current]", this)?.removeAttribute("aria-current");
    link.ariaCurrent = "true";
    const list = link.parentElement;
    list.scrollTop = Math.min(link.offsetTop - 40, Math.max(list.scrollTop, link.offsetTop + 70 - list.clientHeight));
  }

  find(finder) {
    finder.closest("details").open = true;
    finder.focus();
    finder.select();
  }

  onKey(event) {
    if (!this.files.length) return;
    const file = this.current;
    const finder = $("[type=search]", this);
    if (["j", "n", "]"].includes(event.key)) this.move(1);
    else if (["k", "p", "["].includes(event.key)) this.move(-1);
    else if (event.key === "v") this.markViewed(file, !$("summary input", file).checked);
    else if (event.key === "c") commentOnSelection(file);
    else if (event.key === "f" && finder) this.find(finder);
    else return;
    event.preventDefault();
  }
}

function failed(body, why) {
  const fresh = parse('<div class="body"><p class="held failed"><span></span><button type="button" data-show="large">Try again');
  $("span", fresh).textContent = why;
  $(".body", fresh).dataset.number = body.dataset.number;
  return $(".body", fresh);
}

// Folding a file whose header is stuck to the top would otherwise skip the files after it.
function keepInSight(file) {
  if (file.matches(".file") && file.getBoundingClientRect().top < 0) file.scrollIntoView();
}

function commentOnSelection(file) {
  const range = getSelection().isCollapsed ? null : getSelection().getRangeAt(0);
  const rowOf = (node) => (node?.closest ? node : node?.parentElement)?.closest(".diff > div");
  const [first, last] = [rowOf(range?.startContainer), rowOf(range?.endContainer)];
  const row = first ?? $$(".added, .removed", file).find((one) => one.getBoundingClientRect().top > 36);
  if (row) commentOn(row);
  if (first && last && last !== first) commentOn(last, true);
}

function onKey(event) {
  const view = $("diff-view");
  if (!view || event.ctrlKey || event.metaKey || event.altKey) return;
  if (!event.target.matches("textarea, select, input:not([type=checkbox])")) return view.onKey(event);
  if (event.key !== "Enter" || !event.target.matches(".file-list input")) return;
  event.preventDefault(); // It would fold the file that takes the focus.
  $(".file-list a:not([hidden])")?.click();
}

customElements.define("diff-view", DiffView);
addEventListener("keydown", onKey);
addEventListener("scroll", () => $("diff-view")?.showPlace(), { passive: true });
