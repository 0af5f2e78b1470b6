// The parts that views share.

import { h } from "./dom.js";

// Each word has a shape as well as a colour.
const TONES = {
  bad: ["✕", "breached", "missed", "critical", "failed", "failing", "timed_out", "given_up", "refused"],
  warn: ["▲", "warning", "late", "overflow", "major", "minor", "new", "retrying"],
  good: ["✓", "safe", "met", "success", "ok", "recovered", "sent"],
  busy: ["▶", "running"],
  doubt: ["?", "unknown"],
};
const toneOf = new Map(Object.entries(TONES).flatMap(([name, [shape, ...words]]) => words.map((word) => [word, { name, shape }])));

/** Its `name` is also a class, which sets `--tone` and `--tone-soft`. */
export const tone = (word) => toneOf.get(word) ?? { name: "plain", shape: "○" };
export const badge = (word, text = word.replaceAll("_", " ")) =>
  h(`span.badge.${tone(word).name}`, h("span", { "aria-hidden": "true" }, tone(word).shape), text);

export const heading = (title, about, ...actions) => h(".heading", h("div", h("h1", title), about && h("p.muted", about)), h(".row", actions));
export const card = (title, ...content) => h("section.card", title && h("h2", title), content);
export const figure = (label, value, note) => h(".figure", h(".label", label), h(".value", value), note && h(".muted", note));
export const empty = (title, ...advice) => h(".empty", h("strong", title), h("p.muted", advice));
export const problem = (error) => h(".notice.bad", { role: "alert" }, error.message ?? error);
export const field = (label, control, hint) => h("label.field", h("span.label", label), control, hint && h("small.muted", hint));

/** `options` are words, or pairs of value and label. */
export const select = (options, attributes) =>
  h("select", attributes ?? {}, options.map((each) => h("option", { value: [each].flat()[0] }, [each].flat().at(-1))));

/** `items` are pairs of label and link. */
export const tabs = (items, current) => h("nav.tabs", items.map(([label, href]) => h("a", { href, "aria-current": label === current && "page" }, label)));

/** A column is `{ title, cell(row), number, minor }`. On a phone rows become cards, without the minor columns. */
export function table(columns, rows, rowAttributes = () => ({})) {
  const classes = columns.map((column) => `${column.number ? ".number" : ""}${column.minor ? ".minor" : ""}`);
  const labels = columns.map(({ title }) => ({ "data-label": typeof title === "string" && title }));
  const head = h("tr", columns.map((column, at) => h(`th${classes[at]}`, { scope: "col" }, column.title)));
  const body = rows.map((row) => h("tr", rowAttributes(row), columns.map((column, at) => h(`td${classes[at]}`, labels[at], column.cell(row)))));
  return h(".table", h("table", h("thead", head), h("tbody", body)));
}

export function toast(text, kind = "good") {
  const element = h(`.notice.${kind}`, text);
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), kind === "good" ? 4000 : 10_000);
}

/** A form in a dialog. It stays open with the error if `act(values)` fails, and resolves to whether it was done. */
export function ask(title, content, action, act) {
  const errors = h("div");
  const submit = h("button.primary", action);
  const cancel = h("button", { type: "button", onclick: () => dialog.close() }, "Cancel");
  async function onsubmit(event) {
    event.preventDefault();
    submit.disabled = true;
    try {
      await act(Object.fromEntries(new FormData(event.target)));
      dialog.close("done");
    } catch (error) {
      errors.replaceChildren(problem(error));
    }
    submit.disabled = false;
  }
  const dialog = h("dialog", { "aria-label": title }, h("form.stack", { onsubmit }, h("h2", title), content, errors, h(".row.end", cancel, submit)));
  document.body.append(dialog);
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "done", dialog.remove())));
}
