// Who changed what, and when.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { link } from "../../lib/links.js";
import { card, empty, problem, select, table } from "../../lib/parts.js";
import { wall, zone } from "../../lib/times.js";
import { KINDS } from "./kinds.js";

const PAGE_ROWS = 50;
const BY_HAND = { file: "Edited in the file", start: "Found in the file at a start" };
const shown = (value) => (typeof value === "string" ? value : JSON.stringify(value));

function keyChange({ key, before, after }) {
  const values = [
    before != null && h("del", shown(before)),
    before != null && " → ",
    after == null ? h("span.muted", "removed") : h("ins", shown(after)),
  ];
  return h("li", h("span.muted", `${key}: `), values);
}

function what({ change, changes }) {
  const keys = h("ul.changes", changes.map(keyChange));
  return change === "changed" ? keys : h("details", h("summary", change === "created" ? "Created" : "Deleted"), keys);
}

function definition({ kind, name, change }) {
  const href = link(kind === "pipelines" ? [kind, name] : ["manage", kind, name]);
  return h(
    "span",
    h("span.muted", `${KINDS.get(kind)?.noun ?? "pipeline"} `),
    change === "removed" ? name : h("a", { href }, name),
  );
}

/** `filter` is `{ kind, name }`. */
export async function edits(parent, filter, signal) {
  const columns = [
    { title: `When (${zone()})`, cell: ({ ts }) => h("span.when", wall(ts)) },
    { title: "Who", cell: ({ who, via }) => (who ? h("strong", who) : h("span.muted", BY_HAND[via])) },
    !filter.name && { title: "Definition", cell: definition },
    { title: "Change", cell: what },
  ];
  const [rows, turn] = [[], (parent.turn = Symbol())];
  async function more(page) {
    try {
      const { items, next } = await get("config/history", page, signal);
      if (parent.turn !== turn) return;
      rows.push(...items);
      const older =
        next &&
        h(
          "button",
          { "data-key": "older", onclick: () => more(Object.fromEntries(new URL(next, location).searchParams)) },
          "Show older ones",
        );
      const none = empty("No changes are recorded.", "Changes made here and edits of the file both show up.");
      fill(parent, rows.length ? [table(columns.filter(Boolean), rows), older] : none);
    } catch (error) {
      if (!signal.aborted) parent.append(problem(error));
    }
  }
  await more({ ...filter, limit: PAGE_ROWS });
}

export async function showHistory({ query, setQuery, signal }, parent) {
  const rows = h(".stack");
  const show = () => edits(rows, { kind: query.kind }, signal);
  const kinds = [["", "All kinds"], ...[...KINDS].map(([kind, { title }]) => [kind, title]), ["pipelines", "Pipelines"]];
  const onchange = ({ target }) => (setQuery({ kind: target.value }), show());
  fill(parent, card(null, h(".row", select(kinds, { "aria-label": "Kind", value: query.kind ?? "", onchange })), rows));
  await show();
}
