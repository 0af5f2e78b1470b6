// How each pipeline is doing, and what it could not take.

import { get, mayChange } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { link } from "../../lib/links.js";
import { ask, badge, card, empty, field, heading, select, table } from "../../lib/parts.js";
import { dateTime, zone } from "../../lib/times.js";
import { STARTERS } from "./starters.js";

const EVERY_MS = 3000;
const LETTERS = 20;
const ORDER = ["failing", "stopped", "waiting", "running", "disabled"];
export const count = (number) => number?.toLocaleString("en", { maximumFractionDigits: 1 }) ?? "–";
const named = (name) => h("a", { href: link(["pipelines", name]) }, name);

/** Fills only when the data differ and no text there is selected. */
function keeper(element, draw) {
  let shown;
  return (data) => {
    const isSelected = !getSelection().isCollapsed && element.contains(getSelection().anchorNode);
    if (!isSelected && shown !== (shown = JSON.stringify(data))) fill(element, draw(data));
  };
}

function begin(taken) {
  const name = h("input", { name: "name", required: true, maxlength: 64, pattern: "[A-Za-z][A-Za-z0-9_]*(-[A-Za-z0-9_]+)*" });
  const starters = select(Object.entries(STARTERS).map(([key, { title }]) => [key, title]), { name: "starter" });
  const fields = [field("Name", name, "A letter, then letters, digits, _ and -."), field("Start from", starters)];
  ask("New pipeline", fields, "Design it", ({ name, starter }) => {
    if (taken.some((each) => each.toLowerCase() === name.toLowerCase())) throw new Error(`There is a pipeline ${name} already.`);
    location.hash = link(["pipelines", name], { new: starter });
  });
}

function statesTable(rows) {
  const advice = mayChange() ? "Choose New pipeline to design one." : "An admin can design one here.";
  if (!rows.length) return empty("No pipelines yet", "A pipeline takes rows from Kafka, JMX, files or tables. ", advice);
  const columns = [
    { title: "Pipeline", cell: (row) => h("div", h("strong", named(row.pipeline)), h(".muted", row.description)) },
    { title: "State", cell: (row) => badge(row.state) },
    { title: "Rows a second", number: true, cell: (row) => count(row.rows_per_s) },
    { title: "Rows read", number: true, minor: true, cell: (row) => count(row.rows_read) },
    { title: "Lag", number: true, cell: (row) => count(row.lag) },
    { title: "Dead letters", number: true, cell: (row) => count(row.dead_letters) },
    { title: "Last error", cell: (row) => (row.error ? h(".long.bad.toned", row.error) : "–") },
  ];
  return [
    table(columns, rows.toSorted((a, b) => ORDER.indexOf(a.state) - ORDER.indexOf(b.state))),
    h("small.muted", "Counts are since the last start. Lag is messages for Kafka, bytes for files and rows for tables."),
  ];
}

function lettersTable(rows) {
  if (!rows.length) return empty("No dead letters", "Messages that a pipeline cannot take appear here, with the reason.");
  const columns = [
    { title: `Time (${zone()})`, cell: (row) => h("span.time", dateTime(row.ts)) },
    { title: "Source", cell: (row) => h("div", named(row.pipeline), ` · ${row.source}`, h(".long.muted", row.origin)) },
    { title: "Reason", cell: (row) => h(".long", row.reason) },
    { title: "Message", cell: (row) => h("pre.long", row.message) },
  ];
  return table(columns, rows);
}

export default async function ({ root, query, signal, title, setQuery, every }) {
  title("Pipelines");
  let names = [];
  const [states, choice, letters] = [h(".stack"), h("div"), h("div")];
  const onchange = ({ target }) => (setQuery({ pipeline: target.value }), refresh());
  const filter = { onchange, "aria-label": "Dead letters of", "data-key": "filter" };
  const showChoice = keeper(choice, (all) => select([["", "All pipelines"], ...all], { ...filter, value: query.pipeline ?? "" }));
  const [showStates, showLetters] = [keeper(states, statesTable), keeper(letters, lettersTable)];
  async function refresh() {
    const [rows, page] = await Promise.all([
      get("pipelines", {}, signal),
      get("pipelines/dead-letters", { pipeline: query.pipeline, limit: LETTERS }, signal),
    ]);
    names = rows.map((row) => row.pipeline);
    showStates(rows);
    showChoice([...new Set([...names, query.pipeline].filter(Boolean))]);
    showLetters(page.items);
  }
  await every(EVERY_MS, refresh);
  const adding = mayChange() && h("button.primary", { onclick: () => begin(names) }, "New pipeline");
  fill(
    root,
    heading("Pipelines", "Streams of rows into tables, alerts and topics.", adding),
    card(null, states),
    card(null, h(".heading", h("h2", "Recent dead letters"), choice), letters),
  );
}
