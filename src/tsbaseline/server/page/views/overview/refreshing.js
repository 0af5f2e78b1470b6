// Redrawing that leaves alone what has not changed, and what the reader has selected.

import { fill } from "../../lib/dom.js";

const drawn = new WeakMap();

/** Fills `parent` with `draw()`, unless `data` is as it was the last time. */
export function redraw(parent, data, draw) {
  const [text, selection] = [JSON.stringify(data), getSelection()];
  if (drawn.get(parent) === text || (drawn.has(parent) && !selection.isCollapsed && selection.containsNode(parent, true))) return;
  drawn.set(parent, text);
  const scrolled = [...parent.querySelectorAll(".table")].map((each) => each.scrollTop);
  fill(parent, draw());
  if (scrolled.some(Boolean)) parent.querySelectorAll(".table").forEach((each, at) => (each.scrollTop = scrolled[at] ?? 0));
}

/** Makes `elements` the children of `parent`, moving as few as it can. */
export function arrange(parent, elements) {
  const [focused, kept] = [document.activeElement, new Set(elements)];
  for (const child of [...parent.children]) if (!kept.has(child)) child.remove();
  let next = parent.firstChild;
  for (const element of elements) {
    if (element === next) next = next.nextSibling;
    else parent.insertBefore(element, next);
  }
  if (focused !== document.activeElement && parent.contains(focused)) focused.focus({ preventScroll: true });
}

/** Wraps `fetch` so that `show` never gets an answer after that of a later call. */
export function newestOnly(fetch, show) {
  let [asked, shown] = [0, 0];
  return async () => {
    const number = ++asked;
    const answer = await fetch();
    if (number < shown) return;
    shown = number;
    show(answer);
  };
}
