// The diff, the documents and the screen come from the item's machine, which may be slow.

import "./diff.js";
import { morphChildren } from "./morph.js";
import { $, main, parse } from "./page.js";
import { finishView } from "./reading.js";

export const hasUnshown = () => Boolean($("[data-unshown]"));

export async function loadView(again = false) {
  const view = $("[data-view]");
  const url = view?.dataset.view;
  if (!view || document.hidden || view.asking === url || (view.loaded === url && !again)) return;
  const hadUnshown = hasUnshown();
  // What was shown for one gate must not stand beside the next one's Approve.
  const gate = (address) => new URL(address, location).searchParams.get("gate");
  if (view.drawn && gate(url) && gate(url) !== gate(view.drawn)) view.replaceChildren();
  view.request?.abort();
  Object.assign(view, { asking: url, request: new AbortController() });
  const response = await fetch(url, { signal: view.request.signal }).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (view.asking !== url) return;
  view.asking = null;
  if (!html || response.status === 401) return;
  if (html !== view.html || !view.hasChildNodes()) morphChildren(view, parse(html).body);
  finishView(view);
  Object.assign(view, { html, drawn: url, loaded: response.ok && !hasUnshown() ? url : null });
  if (hadUnshown !== hasUnshown()) dispatchEvent(new Event("unshown"));
}

export function watchViews() {
  setInterval(() => main.dataset.tab === "screen" && loadView(true), 1000);
  setInterval(() => main.dataset.tab === "conversation" && loadView(true), 2000);
  loadView();
}
