// Sends the buttons.

import { keepDraft } from "./drafts.js";
import { refresh } from "./live.js";
import { $, $$, toast } from "./page.js";

async function press(form, button) {
  if ($("form[data-sending]") || form.ariaBusy || button.disabled || performance.now() < form.armedAt) return;
  if (button.dataset.confirm && !confirm(button.dataset.confirm)) return;
  const box = $("textarea", form);
  const body = {
    verb: button.value,
    key: (form.key ??= crypto.randomUUID()), // Kept until there is an answer, so a second try acts once.
    text: box?.value ?? "",
    version: form.elements.version && Number(form.elements.version.value),
    ticked: $$("input:checked", form).map((input) => input.value),
  };
  form.dataset.sending = "";
  form.ariaBusy = "true";
  const answer = await fetch(form.action, { method: "POST", body: JSON.stringify(body) })
    .then((response) => response.json())
    .catch(() => null);
  delete form.dataset.sending;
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

export function watchPresses() {
  addEventListener("input", ({ target }) => target.form && (target.form.key = null));
  addEventListener("submit", (event) => {
    if (event.target.method !== "post") return;
    event.preventDefault();
    press(event.target, event.submitter);
  });
}
