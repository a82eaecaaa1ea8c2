// Starts the page's scripts, and answers its keys.

import { watchTicks } from "./checklist.js";
import { watchDrafts } from "./drafts.js";
import { stayLive } from "./live.js";
import { $, $$, home, main } from "./page.js";
import { watchPresses } from "./presses.js";
import { findHome, returnToWanted } from "./session.js";
import { watchViews } from "./views.js";

const SENDS = "[value=say], [value=answer], [data-fields] button";

function onKey(event) {
  if (event.target.matches("textarea, input, select")) {
    const send = event.key === "Enter" && (event.ctrlKey || event.metaKey) && event.target.form;
    if (send) $(SENDS, event.target.form)?.click();
  } else if (event.ctrlKey || event.metaKey || event.altKey) {
    return;
  } else if (event.key === "j" || event.key === "k") {
    const items = $$("[data-item]");
    items[Math.max(0, items.indexOf(document.activeElement) + (event.key === "j" ? 1 : -1))]?.focus();
  } else if (event.key === "t") {
    $("#new-task").click();
  } else if (event.key === "r" && $("textarea")) {
    event.preventDefault();
    $("textarea").focus();
  }
}

function start() {
  if (main.dataset.tab && !location.search) history.replaceState(null, "", `?tab=${main.dataset.tab}${location.hash}`);
  addEventListener("keydown", onKey);
  watchDrafts();
  watchTicks();
  watchPresses();
  watchViews();
  stayLive();
}

if (!home) findHome();
else if (!returnToWanted()) start();
