// Keeps a server-rendered page up to date without disturbing its reader.

import { restoreTicks } from "./checklist.js";
import { restoreDrafts } from "./drafts.js";
import { morph } from "./morph.js";
import { $, $$, home, main, parse } from "./page.js";
import { showSignedOut, signedOut } from "./session.js";
import { hasUnshown, loadView } from "./views.js";

const ARMING_MS = 900; // A request that has just appeared or moved ignores presses for this long.

let overtaken = false; // A request on the page no longer stands, and its reader has not yet said "show the latest".
let catchingUp = false;
let pointerDown = false;
let asked = 0;
let applied = 0;

const place = (form) => $("button", form)?.getBoundingClientRect().top;

export async function refresh() {
  if (signedOut()) return stream?.close();
  const turn = ++asked;
  const url = new URL(location);
  // The server would pick another tab once a gate opens.
  if (main.dataset.tab && !url.searchParams.has("tab")) url.searchParams.set("tab", main.dataset.tab);
  const response = await fetch(url).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (response?.status === 401) showSignedOut();
  if (turn < applied || signedOut()) return;
  applied = turn;
  showConnection(html ? response.status : 0);
  if (!html || !response.ok) return;
  if (pointerDown || $("form[data-sending]")) return void setTimeout(refresh, 300);
  const page = parse(html);
  const typedIn = (box) => box?.value && box.value !== box.defaultValue;
  const open = $("#stop", page); // Once the item has ended, no other request can take a shown one's place.
  const held = (form) => !form.answered && ((open && form.matches("[data-hold]")) || typedIn($("textarea", form)));
  const gone = $$(".request").some((form) => held(form) && !page.getElementById(form.id));
  overtaken = !catchingUp && (overtaken || gone);
  catchingUp = false;
  const focused = document.activeElement;
  const places = new Map($$("[data-pin]").map((form) => [form, place(form)]));
  document.title = page.title;
  morph($("#nav"), $("#nav", page));
  morph(main, $("#main", page), overtaken ? "#requests, [data-view]" : "");
  if (!overtaken && $("#unshown") && hasUnshown()) withholdApproval();
  for (const form of $$("[data-pin]")) if (places.get(form) !== place(form)) arm(form);
  if (overtaken) {
    $("#overtaken").hidden = false;
    for (const button of $$("[data-pin] button")) button.disabled = true;
  }
  if (focused.isConnected && focused !== document.activeElement) focused.focus({ preventScroll: true });
  restoreDrafts();
  restoreTicks();
  loadView();
}

function withholdApproval() {
  $("#unshown").hidden = false;
  for (const button of $$("[value^=approve]", $("#unshown").closest("form"))) button.disabled = true;
}

function arm(form) {
  form.armedAt = performance.now() + ARMING_MS;
  form.animate({ opacity: [0.3, 1] }, ARMING_MS);
}

function showConnection(status) {
  const trouble = status ? "" : "The daemon is not answering, so this page may be out of date.";
  $("#offline").hidden = !trouble;
  if (trouble && $("#offline").textContent !== trouble) $("#offline").textContent = trouble;
  $("#pulse").textContent = trouble ? "Offline" : "Live";
  $("#pulse").classList.toggle("off", Boolean(trouble));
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
  stream = document.hidden || signedOut() ? null : new EventSource(`${home}changes`);
  if (stream) stream.onmessage = stream.onerror = () => refresh();
}

export function stayLive() {
  addEventListener("click", onClick);
  for (const name of ["popstate", "unshown"]) addEventListener(name, () => refresh());
  addEventListener("pointerdown", (event) => (pointerDown = event.button === 0));
  for (const name of ["pointerup", "pointercancel", "blur"]) addEventListener(name, () => (pointerDown = false));
  document.addEventListener("visibilitychange", listen);
  setInterval(() => document.hidden && refresh(), 30_000);
  listen();
}
