// Sends the buttons, each once, and only when it was meant.

import { keep, keepDraft, recall } from "./drafts.js";
import { refresh } from "./live.js";
import { $, $$, home, toast } from "./page.js";

// A press keeps its key until the daemon has answered, so a second try acts once. With words, it outlives a reload.
const keyName = (form) => `key ${form.id}`;

function keyOf(form, hasWords) {
  form.key ??= (hasWords && recall(keyName(form))) || crypto.randomUUID();
  if (hasWords) keep(keyName(form), form.key);
  return form.key;
}

function dropKey(form) {
  form.key = null;
  keep(keyName(form), "");
}

function bodyOf(form, button, box) {
  if ("fields" in form.dataset) return Object.fromEntries(new FormData(form));
  return {
    verb: button.value,
    text: box?.value ?? "",
    version: form.elements.version && Number(form.elements.version.value),
    ticked: $$("input:checked", form).map((input) => input.value),
  };
}

async function press(form, button) {
  if ($("form[data-sending]") || form.ariaBusy || button.disabled) return;
  if (performance.now() < form.armedAt) return toast("That had only just changed, so nothing was done. Press again.");
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const box = "wordless" in button.dataset ? null : $("textarea", form);
  const [typed, body] = [box?.value, bodyOf(form, button, box)];
  // Comments on lines add themselves to the text, or hold an approval back.
  if (!form.dispatchEvent(new CustomEvent("pressing", { detail: body, bubbles: true, cancelable: true }))) return;
  body.key = keyOf(form, body.text || typed);
  form.dataset.sending = "";
  form.ariaBusy = "true";
  const answer = await fetch(form.action, { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.json())
    .catch(() => null);
  form.answered = answer?.ok;
  dispatchEvent(new CustomEvent("pressed", { detail: answer }));
  if (answer?.ok !== undefined) dropKey(form); // An error says nothing of an earlier try.
  toast(answer?.text ?? answer?.error ?? "The daemon did not answer. Press again: it will act only once.", answer?.ok);
  if (answer?.ok) keep(form.id, "");
  if (answer?.ok && box && box.value === typed) {
    box.value = "";
    keepDraft(box);
  }
  if (answer?.ok && "fields" in form.dataset) {
    return location.assign(answer.ref ? `${home}items/${encodeURIComponent(answer.ref)}` : home);
  }
  delete form.dataset.sending;
  await refresh();
  form.ariaBusy = null;
}

export function watchPresses() {
  addEventListener("input", ({ target: { form } }) => {
    if (!form) return;
    form.answered = false;
    dropKey(form);
  });
  // The second click of a double one would land on whatever the first put there.
  addEventListener("click", (event) => event.detail > 1 && event.target.matches("form button") && event.preventDefault());
  // Enter in a box would press its form's first button.
  addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.matches("form[method=post] input")) event.preventDefault();
  });
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    event.preventDefault();
    press(event.target, event.submitter);
  });
}
