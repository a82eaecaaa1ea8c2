// What a view needs once it is drawn: a terminal's colours, and links between documents.
import { $$ } from "./page.js";

let sought = location.hash; // The view that holds it arrives after the page.

export function finishView(view) {
  // The page's policy allows no style attribute, but a script may set one.
  for (const { style, dataset } of $$("[data-ink]", view)) Object.assign(style, { color: dataset.ink, background: dataset.paper });
  if (sought && reveal(sought)) sought = "";
}

// A heading that is not there leads to the top of its document.
function reveal(hash) {
  const id = decodeURIComponent(hash.slice(1));
  const target = document.getElementById(id) ?? $$("[id^=document-]").find((one) => id.startsWith(`${one.id}--`));
  if (!id.startsWith("document-") || !target) return false;
  for (let fold = target.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  target.scrollIntoView();
  return true;
}

addEventListener("click", ({ target }) => {
  const link = target.closest('a[href^="#document-"]');
  if (link) reveal(link.hash);
});
