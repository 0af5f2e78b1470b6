// Elements are made here and nowhere from markup, so that names and messages stay text.

const SVG = "http://www.w3.org/2000/svg";

function build(namespace, tag, attributes, children) {
  const [name, ...classes] = tag.split(".");
  const element = namespace ? document.createElementNS(namespace, name) : document.createElement(name || "div");
  if (attributes?.constructor !== Object) [attributes, children] = [{}, [attributes, children]];
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (key === "value" || key === "checked") continue;
    else if (value !== false && value != null) element.setAttribute(key, value === true ? "" : value);
  }
  if (classes.length) element.classList.add(...classes);
  element.append(...shown(children));
  // After the children, as a select needs its options first.
  for (const key of ["value", "checked"]) if (attributes[key] != null) element[key] = attributes[key];
  return element;
}

const shown = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** `h("a.muted", { href, onclick }, "text", [more])`. The attributes may be left out; null and false are skipped. */
export const h = (tag, attributes, ...children) => build(null, tag, attributes, children);
export const svg = (tag, attributes, ...children) => build(SVG, tag, attributes, children);

/** Replaces the children. Focus stays on the element with the same `data-key` or link, so that refreshing spares the keyboard. */
export function fill(parent, ...children) {
  const keyOf = (element) => element.dataset.key ?? element.getAttribute("href");
  const key = parent.contains(document.activeElement) ? keyOf(document.activeElement) : null;
  parent.replaceChildren(...shown(children));
  if (key == null) return;
  [...parent.querySelectorAll("[data-key], [href]")].find((each) => keyOf(each) === key)?.focus({ preventScroll: true });
}

const loading = new Map();

/** A script or style sheet under `page/`, once. */
export function load(path) {
  if (!loading.has(path)) {
    const url = `page/${path}`;
    const promise = new Promise((onload, reject) => {
      const onerror = () => loading.delete(path) && reject(new Error(`Could not load ${path}.`));
      const attributes = path.endsWith(".css") ? { rel: "stylesheet", href: url } : { src: url };
      document.head.append(h(attributes.src ? "script" : "link", { ...attributes, onload, onerror }));
    });
    loading.set(path, promise);
  }
  return loading.get(path);
}

export function download(name, blob) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
