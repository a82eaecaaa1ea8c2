// Comments on lines. They are drafts in local storage until they all go to the agent, as one request for changes.

import { keep, recall } from "./drafts.js";
import { $, $$, main, parse, toast } from "./page.js";

const DRAFT = "line comments";
const QUOTED_ROWS = 20;
const QUOTED_CHARACTERS = 300;
const BOX = `<form class="line-comment" method="dialog"><p><span></span><button type="button" class="quiet">Remove</button></p>
  <textarea rows="2" placeholder="What should change here?"></textarea></form>`;
const TRAY = `<form class="tray" id="line-comments" method="post"><details><summary></summary><ol></ol></details>
  <button class="primary" name="verb" value="say">Send as one request for changes</button></form>`;
const ENTRY = `<li><button type="button" class="quiet"><strong></strong> <span></span></button>
  <button type="button" class="quiet">Remove</button></li>`;

const make = (html) => parse(html).body.firstElementChild;
const stored = () => JSON.parse(recall(DRAFT) ?? "[]");
const written = () => stored().filter((comment) => comment.text.trim());
const boxOf = (comment) => document.getElementById(`comment-${comment.id}`);

let latest = null; // The row that a range is counted from, and its comment's id.
let writing = null; // The comment that has the focus, which a newer diff must not take away.
let sending = [];

// Another tab may have comments of its own, so each change starts from what is stored.
function change(edit) {
  const comments = edit(stored());
  keep(DRAFT, comments.length ? JSON.stringify(comments) : "");
  showTray();
}

function remove(ids) {
  change((comments) => comments.filter((comment) => !ids.includes(comment.id)));
  placeComments();
}

// Where a comment is.

const rowsOf = (file) => $$(".diff > :is(.same, .added, .removed)", file);
const sideOf = (row) => (row.matches(".removed") ? "old" : "new");
const numberOf = (row, side) => Number(row.children[side === "old" ? 0 : 1].textContent);
const codeOf = (row) => row.lastElementChild.textContent.slice(0, QUOTED_CHARACTERS);

function placeOf(rows) {
  const [file, part] = [rows[0].closest(".file"), rows[0].closest(".part")];
  const side = rows.every((row) => sideOf(row) === "old") ? "old" : "new";
  const numbered = rows.filter((row) => numberOf(row, side));
  return {
    of: part.dataset.of,
    commit: part.dataset.commit,
    since: part.matches(".since"),
    path: file.dataset.path,
    side,
    first: numberOf(numbered[0], side),
    last: numberOf(numbered.at(-1), side),
    code: codeOf(numbered.at(-1)),
    quote: rows.slice(0, QUOTED_ROWS).map((row) => row.children[2].textContent + codeOf(row)),
  };
}

const linesOf = ({ first, last }) => (first === last ? `${last}` : `${first}-${last}`);

// The line may have moved since. A comment whose line is gone stays in the tray, and is sent with the code it was on.
function rowFor(comment, files) {
  const partOf = (file) => file.closest(".part");
  const candidates = files.filter((file) => file.dataset.path === comment.path && partOf(file).dataset.of === comment.of);
  candidates.sort((one) => (partOf(one).matches(".since") === comment.since ? -1 : 1));
  for (const file of candidates) {
    const alike = rowsOf(file).filter((row) => numberOf(row, comment.side) && codeOf(row) === comment.code);
    const row = alike.find((one) => numberOf(one, comment.side) === comment.last) ?? (alike.length === 1 && alike[0]);
    if (row) return row;
  }
}

export function placeComments() {
  const comments = stored();
  const files = comments.length ? $$("diff-view .file") : [];
  for (const box of $$(".line-comment")) if (!comments.some((comment) => boxOf(comment) === box)) box.remove();
  for (const row of $$(".commented")) row.classList.remove("commented");
  for (const comment of comments) {
    const row = rowFor(comment, files);
    if (!row) continue;
    if (!boxOf(comment)) row.after(newBox(comment));
    const text = $("textarea", boxOf(comment));
    if (text.value !== comment.text) text.value = comment.text;
    if (writing === comment.id && document.activeElement === document.body) text.focus({ preventScroll: true });
    const last = numberOf(row, comment.side);
    for (const one of rowsOf(row.closest(".file"))) {
      const back = last - numberOf(one, comment.side);
      if (back >= 0 && back <= comment.last - comment.first && back < last) one.classList.add("commented");
    }
  }
}

function newBox(comment) {
  const box = make(BOX);
  const text = $("textarea", box);
  const where = `${comment.side === "old" ? "removed " : ""}line${comment.first < comment.last ? "s" : ""} ${linesOf(comment)}`;
  box.id = `comment-${comment.id}`;
  $("span", box).textContent = `On ${where}`;
  text.ariaLabel = `Comment on ${where} of ${comment.path}`;
  $("button", box).onclick = () => remove([comment.id]);
  text.oninput = () => change((all) => all.map((one) => (one.id === comment.id ? { ...one, text: text.value } : one)));
  text.onfocus = () => (writing = comment.id);
  text.onblur = () => queueMicrotask(() => text.isConnected && writing === comment.id && (writing = null));
  text.onkeydown = (event) => {
    if (event.key !== "Escape" && !(event.key === "Enter" && (event.ctrlKey || event.metaKey))) return;
    event.preventDefault();
    $("summary", box.closest(".file")).focus({ preventScroll: true });
    if (!text.value.trim()) remove([comment.id]);
  };
  return box;
}

// With `extend`, the latest comment becomes one on all the lines from its own to this.
export function commentOn(row, extend = false) {
  const rows = rowsOf(row.closest(".file"));
  if (!rows.includes(row)) return;
  if (row.closest("[data-ended]")) return toast("This ticket has ended, so no agent would read a comment.");
  const earlier = extend && rows.includes(latest?.row) && stored().find((one) => one.id === latest.id);
  const standing = !earlier && row.nextElementSibling?.matches(".line-comment") && row.nextElementSibling;
  if (standing) return $("textarea", standing).focus();
  const ends = [rows.indexOf(earlier ? latest.row : row), rows.indexOf(row)];
  const place = placeOf(rows.slice(Math.min(...ends), Math.max(...ends) + 1));
  const comment = { id: crypto.randomUUID(), text: earlier ? earlier.text : "", ...place };
  latest = { row: earlier ? latest.row : row, id: comment.id };
  change((all) => [...all.filter((one) => one.text.trim() && one.id !== earlier?.id), comment]);
  placeComments();
  $("textarea", boxOf(comment)).focus();
}

// The tray, and sending.

function showTray() {
  const comments = written();
  if (!comments.length) return $("#line-comments")?.remove();
  const tray = $("#line-comments") ?? document.body.appendChild(make(TRAY));
  tray.action = location.pathname;
  $(".primary", tray).onclick = sendWithRequest;
  $("summary", tray).textContent = `${comments.length} comment${comments.length === 1 ? "" : "s"} on lines, not sent yet`;
  $("ol", tray).replaceChildren(...comments.map(newEntry));
}

function newEntry(comment) {
  const entry = make(ENTRY);
  $("strong", entry).textContent = `${comment.path}:${linesOf(comment)}`;
  $("span", entry).textContent = comment.text;
  entry.firstElementChild.onclick = () => {
    const box = boxOf(comment);
    if (!box) return toast("Its line is not on the page. The comment is still sent, with the code that it was on.", true);
    box.closest(".file").open = true;
    $("textarea", box).focus();
  };
  entry.lastElementChild.onclick = () => remove([comment.id]);
  return entry;
}

// Where a request stands, its own button is pressed, so that the comments answer it. Otherwise they are a message.
function sendWithRequest(event) {
  const button = $("#requests [value=changes]");
  if (!button) return;
  event.preventDefault();
  if (button.disabled) toast("The request has changed. Press “Show the latest” first; your comments are kept.", false);
  else button.click();
}

function asText(comment) {
  const quote = comment.quote.join("\n");
  const fence = "`".repeat(Math.max(2, ...(quote.match(/`+/g) ?? []).map((run) => run.length)) + 1);
  const notes = [comment.side === "old" && "the old text", comment.commit && `at ${comment.commit}`].filter(Boolean);
  const where = `${comment.path}:${linesOf(comment)}${comment.of && ` of ${comment.of}`}`;
  return `On \`${where}\`${notes.length ? ` (${notes.join(", ")})` : ""}:\n${fence}diff\n${quote}\n${fence}\n${comment.text.trim()}`;
}

function onPressing(event) {
  const press = event.detail;
  const comments = written();
  sending = press.verb === "changes" || event.target.id === "line-comments" ? comments : [];
  if (sending.length) press.text = [press.text.trim(), ...sending.map(asText)].filter(Boolean).join("\n\n");
  if (!comments.length || !press.verb?.startsWith("approve")) return;
  if (!confirm("Your comments on lines have not been sent. Approve without them?")) event.preventDefault();
}

// One that was edited while the others were on their way stays.
function onPressed({ detail: answer }) {
  const sent = (comment) => sending.some((one) => one.id === comment.id && one.text === comment.text);
  if (answer?.ok && sending.length) remove(stored().filter(sent).map((comment) => comment.id));
}

if (main.dataset.ref) {
  addEventListener("pressing", onPressing);
  addEventListener("pressed", onPressed);
  addEventListener("storage", ({ key }) => key?.endsWith(DRAFT) && $("#tabs") && (showTray(), placeComments()));
  showTray();
}
