// Rows as a table, an analysis's output as a chart, and the preview of a definition.

import { post } from "./api.js";
import { chart, chartTime, discardCharts, plain } from "./charts.js";
import { fill, h, load } from "./dom.js";
import { empty, field, problem, select, table } from "./parts.js";
import { now, wall, zone } from "./times.js";

const PAGE_ROWS = 100;
const LONG_CELL = 300;
const MOST_SERIES = 12;
const DAY_MS = 86_400_000;
const PERIODS = [
  ["1h", "Last hour", 1 / 24],
  ["1d", "Last 24 hours", 1],
  ["7d", "Last 7 days", 7],
  ["30d", "Last 30 days", 30],
  ["1y", "Last year", 366],
];
export const DASHES = ["solid", "dash", "dot", "dashdot"];

export const periods = (...more) => [...PERIODS.map(([key, label]) => [key, label]), ...more];
export function startOf(period) {
  const days = PERIODS.find(([key]) => key === period)?.[2];
  return days && new Date(now() - days * DAY_MS).toISOString();
}

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
export const isInstant = (column) => column.type === "TIMESTAMP WITH TIME ZONE";

function cell(column, text) {
  if (text === null) return h("span.null", "NULL");
  if (isInstant(column) && !Number.isNaN(Date.parse(text)))
    return h("span", { title: text }, wall(text) + (text.match(/\.\d*[1-9]/)?.[0] ?? ""));
  return text.length > LONG_CELL ? h("details", h("summary", `${text.slice(0, 80)}…`), text) : h("span", text);
}

/** Of the API's `{ columns, rows }`, whose values are text. It shows a page of rows at a time. */
export function cellTable({ columns, rows }, label) {
  load("lib/results.css");
  const element = h(".results");
  const shown = columns.map((column, at) => ({
    title: [column.name, h("small", isInstant(column) ? zone() : column.type.toLowerCase().slice(0, 30))],
    number: column.is_number,
    cell: (row) => cell(column, row[at]),
  }));
  function show(first) {
    const end = Math.min(first + PAGE_ROWS, rows.length);
    const grid = table(shown, rows.slice(first, end));
    grid.classList.add("wide");
    Object.assign(grid, { tabIndex: 0, role: "region", ariaLabel: label });
    const last = Math.floor((rows.length - 1) / PAGE_ROWS) * PAGE_ROWS;
    const go = (text, to) =>
      h("button", { type: "button", "data-key": text, onclick: () => show(Math.max(0, Math.min(to, last))) }, text);
    const place = h("span.muted", `Rows ${first + 1} to ${end} of ${rows.length}`);
    fill(
      element,
      grid,
      last > 0 && h(".row.end", place, go("First", 0), go("Previous", first - PAGE_ROWS), go("Next", end), go("Last", last)),
    );
  }
  show(0);
  return element;
}

const partitionName = (key) =>
  JSON.parse(key)
    .map((value) => value ?? "NULL")
    .join(" / ");

function drawOutput(plot, { series, column, partition_by }) {
  const traces = series.map(({ key, times_ms, values }, at) => ({
    name: plain(partitionName(key).slice(0, 60) || column),
    x: times_ms.map(chartTime),
    y: values,
    mode: values.length > 60 ? "lines" : "lines+markers",
    line: { width: 1.8, dash: DASHES[at % DASHES.length] },
    marker: { size: 5, symbol: at },
  }));
  const axes = { xaxis: { type: "date", title: { text: zone() } }, yaxis: { title: { text: plain(column), standoff: 12 } } };
  const uirevision = JSON.stringify([column, plot.dataset.period, series.map(({ key }) => key)]);
  return chart(plot, `${column} over time`, traces, { ...axes, height: 320, showlegend: partition_by.length > 0, uirevision });
}

/**
 * An analysis's output with its controls. `choice` is `{ period, column, partitions, search }` and is changed in place.
 * `read(choice)` resolves to the API's output. Resolves to a function that reads it again.
 */
export async function outputChart(parent, { choice, periodChoices, read, onChoice }) {
  const [columns, chips, note, rows, errors] = [
    h("div"),
    h(".chips", { role: "group", "aria-label": "Partitions" }),
    h("div"),
    h("div"),
    h("div"),
  ];
  const plot = h(".plot", { hidden: true });
  const choose = (changes) => (Object.assign(choice, changes), onChoice?.(choice), refresh());
  // Enter must not submit a form that this stands in.
  const onkeydown = (event) => event.key === "Enter" && (event.preventDefault(), event.target.blur(), event.target.focus());
  const onchange = ({ target }) => choose({ search: target.value, partitions: [] });
  const search = field("Find a partition", h("input", { type: "search", value: choice.search, onchange, onkeydown }));
  const period = field(
    "Period",
    select(periodChoices, { value: choice.period, onchange: ({ target }) => choose({ period: target.value }) }),
  );
  const latest = h("details", { hidden: true }, h("summary", "Latest rows"), rows);
  const element = h(".results", h(".choices", period, columns, search), errors, chips, plot, note, latest);
  const seen = new Map();
  const isNew = (part, ...value) => seen.get(part) !== seen.set(part, JSON.stringify(value)).get(part);
  let asked = 0;

  function chip(key, { shown }) {
    const isShown = shown.includes(key);
    const onclick = () =>
      choose({ partitions: isShown ? shown.filter((each) => each !== key) : [...shown, key].slice(-MOST_SERIES) });
    return h(
      "button",
      { type: "button", "aria-pressed": String(isShown), "data-key": key, title: partitionName(key), onclick },
      partitionName(key),
    );
  }

  function show(output) {
    const { number_columns, column, partitions, shown, series } = output;
    const isSplit = output.partition_by.length > 0;
    const attributes = { value: column, "data-key": "column", onchange: ({ target }) => choose({ column: target.value }) };
    if (isNew("columns", number_columns, column)) fill(columns, column && field("Column", select(number_columns, attributes)));
    if (isNew("chips", partitions, shown))
      fill(chips, isSplit && [...new Set([...partitions, ...shown])].map((key) => chip(key, output)));
    if (isNew("rows", output.latest)) fill(rows, cellTable(output.latest, "Latest rows"));
    [search.hidden, chips.hidden, plot.hidden, latest.hidden] = [!isSplit, !isSplit, !series.length, !output.latest.rows.length];
    if (
      isNew(
        "note",
        output.rows,
        output.partition_count,
        shown,
        column,
        series.map((each) => each.thinned),
      )
    )
      fill(note, describe(output));
    if (!column && output.rows) latest.open = true;
    plot.dataset.period = choice.period;
    if (isNew("plot", series, column) && series.length) drawOutput(plot, output).catch((error) => fill(errors, problem(error)));
  }

  async function refresh({ quietly = false } = {}) {
    const turn = ++asked;
    element.ariaBusy = String(!quietly);
    try {
      const output = await read(choice);
      if (turn === asked) (fill(errors), show(output));
    } catch (error) {
      if (turn === asked && error.name !== "AbortError") fill(errors, problem(error));
      // The column may be gone since the link was made.
      if (turn === asked && choice.column && error.status === 400) return choose({ column: null });
    }
    if (turn === asked) element.ariaBusy = "false";
  }

  await load("lib/results.css");
  search.hidden = true;
  discardCharts(parent);
  fill(parent, element);
  await refresh();
  return () => element.ariaBusy === "true" || refresh({ quietly: true });
}

function describe({ rows, partition_by, partition_count, shown, column, series }) {
  if (!rows)
    return empty(
      "No results in this period.",
      "Choose a longer period, or check that the source has rows and that a window has closed.",
    );
  if (!shown.length) return empty("No partition matches.", "Search for another part of its name.");
  return h(
    "p.muted",
    counted(rows, "result"),
    partition_by.length > 0 &&
      ` in ${counted(partition_count, "partition")} by ${partition_by.join(", ")}, of which ${shown.length} shown`,
    ". ",
    !column && "No column holds numbers, so there is no chart. ",
    column && !series.length && `${column} has no values here. `,
    series.some((each) => each.thinned) &&
      "Thinned to the least and greatest value of each stretch; a shorter period shows more.",
  );
}

/** Shows in `parent` what `definition`, `{ name, toml }` or `{ name, values }`, would have given. Errors are shown there too. */
export async function preview(parent, definition, signal) {
  const [summary, output, events] = [h("p.muted", { role: "status" }), h("div"), h(".stack")];
  async function read({ period, ...choice }) {
    summary.textContent = "Running it on past data…";
    const { name, toml, values } = definition;
    const asking = post("analyses/preview", { name, toml, values, since: startOf(period), ...choice }, signal);
    const found = await asking.finally(() => fill(summary));
    summary.textContent = [`Read ${counted(found.rows_read, "row")}. Nothing was stored or sent.`, ...found.notes].join(" ");
    const title = h("strong", `It would have raised ${counted(found.event_count, "event")}.`);
    fill(events, title, found.event_count > 0 && cellTable(found.events, "Events"));
    return found.output;
  }
  discardCharts(parent);
  fill(parent, h(".stack", summary, output, events));
  await outputChart(output, { choice: { period: "7d" }, periodChoices: periods(), read });
}
