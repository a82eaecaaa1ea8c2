// Signing in and out. Each sign-in has a secret path of its own, so a bookmark's leads nowhere by itself.
import { $, home, main } from "./page.js";

const WANTED_MS = 15 * 60_000;

// Only what follows the secret is kept, so it can lead to no other site.
const page = () => (location.pathname.match(/^\/ui\/(?!enter\/)[^/]+\/(.+)/)?.[1] ?? "") + location.search + location.hash;

function rememberPage() {
  if (page() && !document.hidden) localStorage.setItem("wanted", JSON.stringify({ page: page(), at: Date.now() }));
}

// Says whether the browser is on its way to the page that it wanted while it was signed out.
export function returnToWanted() {
  const wanted = JSON.parse(localStorage.getItem("wanted"));
  localStorage.removeItem("wanted");
  localStorage.setItem("home", home);
  addEventListener("storage", ({ key, newValue }) => {
    if (key === "home") newValue ? location.replace(newValue + page()) : showSignedOut();
  });
  const goes = wanted && !page() && Date.now() - wanted.at < WANTED_MS;
  if (goes) location.replace(home + wanted.page);
  return goes;
}

// Another tab may be signed in, now or later. Its cookie opens only its own path.
export async function findHome() {
  addEventListener("storage", ({ key, newValue }) => key === "home" && newValue && location.replace(newValue + page()));
  const known = localStorage.getItem("home");
  if (known && (await fetch(known, { method: "HEAD" })).ok) return location.replace(known + page());
  localStorage.removeItem("home");
  rememberPage();
}

// The page is emptied, never loaded again: whatever answers on the port now may not be the daemon.
export function showSignedOut() {
  if (!$("#signed-out")) return;
  rememberPage();
  if (localStorage.getItem("home") === home) localStorage.removeItem("home");
  main.replaceChildren($("#signed-out").content);
  delete main.dataset.tab;
  for (const part of document.querySelectorAll("#signed-out, #nav, #pulse, #offline, #line-comments, footer")) part.remove();
  document.title = "Sign in · the-loop";
}

export const signedOut = () => !$("#signed-out");
