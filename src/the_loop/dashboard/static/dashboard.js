// Keeps a server-rendered page up to date without disturbing its reader, and sends its buttons.

const $ = (selector, root = document) => root.querySelector(selector);
const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
const home = document.body.dataset.home;
const main = $("#main");
const ARMING_MS = 900; // A request that has just appeared or moved ignores presses for this long.

let overtaken = false; // A request on the page no longer stands, and its reader has not yet said "show the latest".
let catchingUp = false;
let pressing = false; // A button's request is on its way.
let pointerDown = false;
let asked = 0;
let applied = 0;

// Updating in place. Nodes are kept wherever they can be, and with them focus, typing, scrolling and open folds.

function morph(old, fresh) {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("textarea, input") || (overtaken && old.matches("#requests, [data-view]"))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.dataset.view) morphChildren(old, fresh);
}

function morphChildren(old, fresh) {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy([...old.childNodes].reverse(), kind);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.pop(), node]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}

const place = (form) => $("button", form)?.getBoundingClientRect().top;
const parse = (html) => new DOMParser().parseFromString(html, "text/html");

async function refresh() {
  const turn = ++asked;
  const url = new URL(location);
  // The server would pick another tab once a gate opens.
  if (main.dataset.tab && !url.searchParams.has("tab")) url.searchParams.set("tab", main.dataset.tab);
  const response = await fetch(url).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (turn < applied) return;
  applied = turn;
  showConnection(html ? response.status : 0);
  if (!html || !response.ok) return;
  if (pointerDown || pressing) return void setTimeout(refresh, 300);
  const page = parse(html);
  const held = (form) => (form.matches("[data-pin]") && !form.answered) || $("textarea", form)?.value;
  const gone = $$(".request").some((form) => held(form) && !page.getElementById(form.id));
  overtaken = !catchingUp && (overtaken || gone);
  catchingUp = false;
  const focused = document.activeElement;
  const places = new Map($$("[data-pin]").map((form) => [form, place(form)]));
  document.title = page.title;
  morph($("#nav"), $("#nav", page));
  morph(main, $("#main", page));
  for (const form of $$("[data-pin]")) if (places.get(form) !== place(form)) arm(form);
  if (overtaken) {
    $("#overtaken").hidden = false;
    for (const button of $$("[data-pin] button")) button.disabled = true;
  }
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  restoreDrafts();
  loadView();
}

function arm(form) {
  form.armedAt = performance.now() + ARMING_MS;
  form.animate({ opacity: [0.3, 1] }, ARMING_MS);
}

function showConnection(status) {
  const trouble = {
    0: "The daemon is not answering, so this page may be out of date.",
    401: "You are signed out, or the daemon has restarted. Run “the-loop ui” to sign in; what you typed is kept.",
  }[status];
  $("#offline").hidden = !trouble;
  if (trouble && $("#offline").textContent !== trouble) $("#offline").textContent = trouble;
  $("#pulse").textContent = trouble ? "Offline" : "Live";
  $("#pulse").classList.toggle("off", Boolean(trouble));
}

// The diff, the documents and the screen come from the item's machine, which may be slow.

async function loadView(again = false) {
  const view = $("[data-view]");
  const url = view?.dataset.view;
  if (!view || document.hidden || view.asking === url || (view.loaded === url && !again)) return;
  // What was shown for one gate must not stand beside the next one's Approve.
  const gate = (address) => new URL(address, location).searchParams.get("gate");
  if (view.loaded && gate(url) && gate(url) !== gate(view.loaded)) view.replaceChildren();
  view.request?.abort();
  Object.assign(view, { asking: url, request: new AbortController() });
  const response = await fetch(url, { signal: view.request.signal }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (view.asking !== url) return;
  view.asking = null;
  if (!html || response.status === 401) return;
  if (html !== view.html || !view.hasChildNodes()) morphChildren(view, parse(html).body);
  Object.assign(view, { html, loaded: response.ok ? url : null });
}

// Drafts outlive a reload and a restart. Unlike cookies, local storage belongs to this port alone.

const draftKey = (box) => `draft ${main.dataset.ref} ${box.dataset.draft}`;

function restoreDrafts() {
  for (const box of $$("[data-draft]")) box.value ||= localStorage.getItem(draftKey(box)) ?? "";
}

function keepDraft(box) {
  if (box.value) localStorage.setItem(draftKey(box), box.value);
  else localStorage.removeItem(draftKey(box));
}

// Buttons.

async function press(form, button) {
  if (pressing || form.ariaBusy || button.disabled || performance.now() < form.armedAt) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const box = $("textarea", form);
  const body = {
    verb: button.value,
    key: (form.key ??= crypto.randomUUID()), // Kept until there is an answer, so a second try acts once.
    text: box?.value ?? "",
    version: form.elements.version && Number(form.elements.version.value),
    ticked: $$("input:checked", form).map((input) => input.value),
  };
  pressing = true;
  form.ariaBusy = "true";
  const answer = await fetch(form.action, { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.json())
    .catch(() => null);
  pressing = false;
  form.answered = answer?.ok;
  if (answer) form.key = null;
  toast(answer?.text ?? answer?.error ?? "The daemon did not answer. Press again: it will act only once.", answer?.ok);
  if (answer?.ok && box?.value === body.text) {
    box.value = "";
    keepDraft(box);
  }
  await refresh();
  form.ariaBusy = null;
}

function toast(text, ok) {
  const note = $("#toast");
  note.textContent = text.replaceAll(/\*\*|`/g, "");
  note.classList.toggle("refused", !ok);
  clearTimeout(note.timer);
  note.timer = setTimeout(() => note.replaceChildren(), ok ? 4000 : 12000);
}

function onKey(event) {
  if (event.target.matches("textarea, input")) {
    const send = event.key === "Enter" && (event.ctrlKey || event.metaKey) && $("[value=say]", event.target.form);
    if (send) send.click();
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (event.key === "j" || event.key === "k") {
    const items = $$("[data-item]");
    items[Math.max(0, items.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (event.key === "r" && $("textarea")) {
    event.preventDefault();
    $("textarea").focus();
  }
}

function onClick(event) {
  const turn = event.target.closest("a[data-turn]");
  if (turn && !(event.ctrlKey || event.metaKey || event.shiftKey)) {
    event.preventDefault();
    history.pushState(null, "", turn.href);
    refresh();
  } else if (event.target.id === "catch-up") {
    catchingUp = true;
    refresh();
  }
}

// A browser allows six connections to a host, so only a tab that is being looked at holds a stream.

let stream = null;

function listen() {
  stream?.close();
  stream = document.hidden ? null : new EventSource(`${home}changes`);
  if (stream) stream.onmessage = stream.onerror = () => refresh();
}

function start() {
  localStorage.setItem("home", home);
  if (main.dataset.tab && !location.search) history.replaceState(null, "", `?tab=${main.dataset.tab}`);
  addEventListener("keydown", onKey);
  addEventListener("click", onClick);
  addEventListener("popstate", () => refresh());
  addEventListener("pointerdown", (event) => (pointerDown = event.button === 0));
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pointerDown = false));
  addEventListener("input", ({ target }) => {
    if (target.form) target.form.key = null;
    if (target.dataset.draft) keepDraft(target);
  });
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    event.preventDefault();
    press(event.target, event.submitter);
  });
  document.addEventListener("visibilitychange", listen);
  setInterval(() => document.hidden && refresh(), 30_000);
  setInterval(() => main.dataset.tab === "screen" && loadView(true), 1000);
  restoreDrafts();
  loadView();
  listen();
}

// The bare address gets no cookie, so it finds the way in from what this origin remembers.
async function findHome() {
  const known = localStorage.getItem("home");
  if (known && (await fetch(known, { method: "HEAD" })).ok) location.replace(known);
}

if (home) start();
else findHome();
