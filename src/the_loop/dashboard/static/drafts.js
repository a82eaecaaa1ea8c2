// Drafts outlive a reload and a restart. Unlike cookies, local storage belongs to this port alone.

import { $$, main } from "./page.js";

const draftKey = (box) => `draft ${main.dataset.ref} ${box.dataset.draft}`;

export function restoreDrafts() {
  for (const box of $$("[data-draft]")) box.value ||= localStorage.getItem(draftKey(box)) ?? "";
}

export function keepDraft(box) {
  if (box.value) localStorage.setItem(draftKey(box), box.value);
  else localStorage.removeItem(draftKey(box));
}

export function watchDrafts() {
  addEventListener("input", ({ target }) => target.dataset.draft && keepDraft(target));
  restoreDrafts();
}
