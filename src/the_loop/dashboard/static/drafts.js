// Drafts outlive a reload and a restart. Unlike cookies, local storage belongs to this port alone.

import { $, $$, main } from "./page.js";

const prefix = `draft ${main.dataset.ref ?? ""} `;
const restored = new WeakSet();

export const recall = (name) => localStorage.getItem(prefix + name);

export function keep(name, value) {
  if (value) localStorage.setItem(prefix + name, value);
  else localStorage.removeItem(prefix + name);
}

export const keepDraft = (box) => keep(box.dataset.draft, box.value);

export function restoreDrafts() {
  rescueAnswers();
  for (const box of $$("[data-draft]")) {
    const draft = recall(box.dataset.draft);
    const fits = !box.options || [...box.options].some((option) => option.value === draft);
    if (draft && fits && !restored.has(box)) box.value = draft;
    restored.add(box);
  }
}

// An answer whose question is gone must not wait under the next one, and is not thrown away either.
function rescueAnswers() {
  const names = Object.keys(localStorage).filter((key) => key.startsWith(`${prefix}answer-`));
  for (const name of names.map((key) => key.slice(prefix.length))) {
    if (!$("#requests") || $(`[data-draft="${name}"]`)) continue;
    keep("reply", [recall("reply"), recall(name)].filter(Boolean).join("\n\n"));
    keep(name, "");
    restored.delete($('[data-draft="reply"]'));
  }
}

export function watchDrafts() {
  addEventListener("input", ({ target }) => target.dataset.draft && keepDraft(target));
  restoreDrafts();
}
