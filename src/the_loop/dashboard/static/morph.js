// Updating in place. Nodes are kept wherever they can be, and with them focus, typing, scrolling and open folds.

export function morph(old, fresh, frozen = "") {
  if (old.nodeType !== Node.ELEMENT_NODE) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  if (old.matches("textarea, input, select") || (frozen && old.matches(frozen))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  if (!old.dataset.view) morphChildren(old, fresh, frozen);
}

export function morphChildren(old, fresh, frozen = "") {
  const kind = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy([...old.childNodes].reverse(), kind);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(kind(node))?.pop(), node]);
  for (const nodes of spare.values()) nodes.forEach((node) => node.remove());
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    if (kept) morph(kept, node, frozen);
    if (kept && kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
  }
}
