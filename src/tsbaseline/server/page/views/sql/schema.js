// The tables and their columns, to browse.

import { fill, h } from "../../lib/dom.js";
import { card } from "../../lib/parts.js";

const KINDS = [
  ["input", "Input tables"],
  ["external", "External tables"],
  ["view", "Views"],
  ["derived", "Derived tables"],
];
// The words that cannot stand as a name.
const RESERVED = new Set(
  `all analyse analyze and anti any array as asc asof asymmetric at authorization binary both by case cast check collate collation
  column concurrently constraint create cross default deferrable desc describe distinct do else end except false fetch for foreign
  freeze from full glob group having ilike in initially inner intersect into is isnull join lambda lateral leading left like limit
  natural not notnull null offset on only or order outer overlaps pivot pivot_longer pivot_wider placing positional primary qualify
  references returning right select semi show similar some summarize symmetric table tablesample then to trailing true union unique
  unpack unpivot using variadic verbose when where window with`.split(/\s+/),
);

export const quoted = (name) =>
  /^[a-z_]\w*$/i.test(name) && !RESERVED.has(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;
export const namesIn = (tables) => [
  ...new Set(tables.flatMap((table) => [table, ...table.columns]).map(({ name }) => quoted(name))),
];

/** `insert(text)` puts a name at the cursor, and `run(query)` replaces the text and runs it. */
export function schemaCard(tables, { insert, run }) {
  const list = h(".schema");
  const typeOf = ({ type }) => type.toLowerCase().replace("timestamp with time zone", "timestamptz");

  function entry(table, wanted) {
    const named = table.name.toLowerCase().includes(wanted);
    const columns = table.columns.filter(({ name }) => named || name.toLowerCase().includes(wanted));
    const look = () => run(`FROM ${quoted(table.name)}\nORDER BY ${quoted(table.time)} DESC\nLIMIT 100`);
    const buttons = columns.map((column) =>
      h("button", { onclick: () => insert(quoted(column.name)) }, column.name, h("small", typeOf(column))),
    );
    const latest = h("button.look", { onclick: look }, "Show its latest rows");
    return columns.length > 0 && h("details", { open: !named }, h("summary", table.name), latest, buttons);
  }

  function show(wanted) {
    const groups = KINDS.map(([kind, label]) => [
      label,
      tables.filter((table) => table.kind === kind).map((table) => entry(table, wanted)),
    ]);
    const found = groups.filter(([, entries]) => entries.some(Boolean)).map(([label, entries]) => [h(".label", label), entries]);
    fill(list, found.length ? found : h("p.muted", "No table or column has such a name."));
  }

  show("");
  const label = "Find a table or column";
  return card(
    "Tables",
    h("input", {
      type: "search",
      placeholder: label,
      "aria-label": label,
      oninput: ({ target }) => show(target.value.toLowerCase()),
    }),
    list,
  );
}
