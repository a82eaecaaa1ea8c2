// The phases' boxes. What is ticked is what runs: a phase follows those that it needs, and the ticks outlive a reload.

import { keep, recall } from "./drafts.js";
import { $, $$ } from "./page.js";

const restored = new WeakSet();
const boxes = (form) => $$("[type=checkbox], [type=radio]", form);
const needsOf = (box) => box.dataset.needs?.split(" ").map((key) => $(`[value="${CSS.escape(key)}"]`, box.form)) ?? [];
// A phase that has no box always runs.
const canRun = (box) => !box.dataset.needs || needsOf(box).some((needed) => needed?.checked ?? true);

function tickWhatIsNeeded(box) {
  if (canRun(box)) return;
  const needed = needsOf(box).find((one) => one.followed) ?? needsOf(box)[0];
  Object.assign(needed, { checked: true, followed: false });
  tickWhatIsNeeded(needed);
}

// A box that went off only because another did comes back with it.
function settle(form) {
  const wrong = (box) => (box.checked ? !canRun(box) : box.followed && canRun(box));
  for (let box; (box = boxes(form).find(wrong)); ) Object.assign(box, { followed: box.checked, checked: !box.checked });
}

export function restoreTicks() {
  const form = $("form[id^=checklist-]");
  if (!form || restored.has(form)) return;
  restored.add(form);
  const ticks = JSON.parse(recall(form.id) ?? "{}");
  for (const box of boxes(form)) if (!box.disabled) Object.assign(box, ticks[box.value]);
  settle(form);
}

export function watchTicks() {
  addEventListener("change", ({ target }) => {
    if (!target.form?.id.startsWith("checklist-")) return;
    target.followed = false;
    if (target.checked) tickWhatIsNeeded(target);
    settle(target.form);
    const ticks = boxes(target.form).map(({ value, checked, followed }) => [value, { checked, followed }]);
    keep(target.form.id, JSON.stringify(Object.fromEntries(ticks)));
  });
  restoreTicks();
}
