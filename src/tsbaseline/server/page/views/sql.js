// The SQL console, `#/sql?q=`. A link only fills the editor: its reader decides whether the query runs.

import { get, request } from "../lib/api.js";
import { discardCharts } from "../lib/charts.js";
import { download, fill, h, load } from "../lib/dom.js";
import { editor } from "../lib/editor.js";
import { card, empty, heading, problem, select, toast } from "../lib/parts.js";
import { cellTable, counted } from "../lib/results.js";
import { showChart } from "./sql/chart.js";
import { EXAMPLES } from "./sql/examples.js";
import { namesIn, schemaCard } from "./sql/schema.js";

const CELLS = "application/vnd.tsbaseline.cells+json";
// Browsers refuse to change the address on every key.
const KEEP_AFTER_MS = 400;

export default async function (context) {
  context.title("SQL");
  const [tables] = await Promise.all([get("tables", {}, context.signal), load("views/sql.css"), load("lib/results.css")]);
  const [writing, result] = [
    h(".writing"),
    card(null, empty("No result yet.", "Write a query or choose an example, then press Run.")),
  ];
  const replace = (...content) => (discardCharts(result), fill(result, content));
  let running, keeping, text;

  async function run(query = text?.getValue()) {
    if (!text) return;
    text.setText(query);
    context.setQuery({ q: query });
    if (!query.trim()) return replace(empty("There is no query.", "Write one, or choose an example."));
    running?.abort();
    const mine = (running = new AbortController());
    const [signal, began] = [AbortSignal.any([mine.signal, context.signal]), performance.now()];
    replace(h("p.muted", { role: "status" }, "Running…"));
    try {
      const cells = JSON.parse(await (await request("POST", "sql", { body: { query }, accept: CELLS, signal })).text());
      if (!signal.aborted) replace(resultOf(context, query, cells, performance.now() - began));
    } catch (error) {
      if (!signal.aborted) replace(problem(error));
    }
  }

  function onChange() {
    clearTimeout(keeping);
    keeping = setTimeout(() => context.setQuery({ q: text.getValue() }), KEEP_AFTER_MS);
  }
  function onchange({ target }) {
    text?.setText(EXAMPLES[target.value] ?? text.getValue());
    onChange();
  }
  const tools = h(
    ".row",
    h("button.primary", { onclick: () => run() }, "Run"),
    select([["", "Examples…"], ...Object.keys(EXAMPLES)], { "aria-label": "Examples", onchange }),
    h("span.muted.minor", "Ctrl-Enter runs, Ctrl-Space completes, Escape leaves the editor."),
  );
  const schema = schemaCard(tables, { run, insert: (name) => (text?.insert(name), text?.focus()) });
  context.root.classList.add("console");
  fill(
    context.root,
    heading("SQL", "One read-only query in DuckDB's dialect."),
    h(".panes", h(".stack", card(null, writing, tools), result), schema),
  );
  text = await editor(writing, {
    mode: "sql",
    label: "Query",
    text: context.query.q ?? "",
    lines: 8,
    words: namesIn(tables),
    onChange,
    onRun: () => run(),
  });
}

function resultOf(context, query, cells, milliseconds) {
  const body = h("div");
  const count = cells.more
    ? `The first ${counted(cells.rows.length, "row")}; the CSV has all`
    : counted(cells.rows.length, "row");
  const buttons = ["Table", "Chart"].map((label) => h("button", { onclick: () => show(label === "Chart") }, label));

  function show(isChart) {
    context.setQuery({ chart: isChart });
    buttons.forEach((button, at) => (button.ariaPressed = String(Boolean(at) === isChart)));
    discardCharts(body);
    if (!cells.rows.length)
      fill(body, empty("The query gave no rows.", `Its columns: ${cells.columns.map(({ name }) => name).join(", ")}`));
    else if (isChart) showChart(context, body, cells);
    else fill(body, cellTable(cells, "Result"));
  }

  // The service writes it, and marks what a spreadsheet would take for a formula.
  async function save({ target }) {
    target.disabled = true;
    try {
      download("query.csv", await request("POST", "sql", { body: { query }, accept: "text/csv" }));
    } catch (error) {
      toast(error.message, "bad");
    }
    target.disabled = false;
  }

  show(Boolean(context.query.chart));
  const summary = h("span.muted", { role: "status" }, `${count} · ${(milliseconds / 1000).toFixed(2)} s`);
  return [h(".heading", h(".row", buttons, summary), h("button", { onclick: save }, "Download CSV")), body];
}
