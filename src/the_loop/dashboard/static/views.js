// The diff, the documents and the screen come from the item's machine, which may be slow.

import "./diff.js";
import { morphChildren } from "./morph.js";
import { $, main, parse } from "./page.js";
import { finishView } from "./reading.js";

export async function loadView(again = false) {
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
  finishView(view);
  Object.assign(view, { html, loaded: response.ok ? url : null });
}

export function watchViews() {
  setInterval(() => main.dataset.tab === "screen" && loadView(true), 1000);
  setInterval(() => main.dataset.tab === "conversation" && loadView(true), 2000);
  loadView();
}
