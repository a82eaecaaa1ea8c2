// What every script needs.

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const parse = (html) => new DOMParser().parseFromString(html, "text/html");
export const home = document.body.dataset.home;
export const main = $("#main");

export function toast(text, ok) {
  const note = $("#toast");
  note.textContent = text.replaceAll(/\*\*|`/g, "");
  note.classList.toggle("refused", !ok);
  clearTimeout(note.timer);
  note.timer = setTimeout(() => note.replaceChildren(), ok ? 4000 : 12000);
}
