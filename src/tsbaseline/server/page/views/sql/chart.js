// A query's result as a chart.

import { chart, chartTime, plain } from "../../lib/charts.js";
import { fill, h } from "../../lib/dom.js";
import { empty, field, problem, select } from "../../lib/parts.js";
import { DASHES, isInstant } from "../../lib/results.js";
import { zone } from "../../lib/times.js";

const MOST_SERIES = 12;
const SHAPES = [
  ["lines", "Lines"],
  ["bar", "Bars"],
  ["markers", "Points"],
];
const isTime = ({ type }) => /^(TIMESTAMP[\w ]*|DATE)$/.test(type);

function seriesOf({ columns, rows }, { x, y, by }) {
  const place = (name) => columns.findIndex((column) => column.name === name);
  const [across, up, split] = [x, y, by].map(place);
  const { is_number } = columns[across];
  const isOrdered = is_number || isTime(columns[across]);
  function position(text) {
    if (isInstant(columns[across])) return Number.isNaN(Date.parse(text)) ? null : chartTime(text);
    return is_number ? Number(text) : plain(text);
  }
  const points = rows.filter((row) => row[across] !== null).map((row) => ({ x: position(row[across]), row }));
  if (isOrdered) points.sort((one, other) => (one.x < other.x ? -1 : Number(one.x > other.x)));
  return [...Map.groupBy(points, ({ row }) => (split < 0 ? y : (row[split] ?? "NULL")))].map(([name, some]) => ({
    name: plain(name.slice(0, 60)),
    x: some.map((point) => point.x),
    y: some.map(({ row }) => (row[up] === null ? null : Number(row[up]))),
  }));
}

/** The choice of columns is kept in the URL, as `x`, `y`, `by` and `shape`. */
export function showChart(context, parent, cells) {
  const { columns } = cells;
  const [names, numbers] = [columns, columns.filter((column) => column.is_number)].map((some) => some.map(({ name }) => name));
  if (!numbers.length) return fill(parent, empty("There is nothing to draw.", "A chart needs a column of numbers."));
  const kept = (key, choices, usual) => (choices.includes(context.query[key]) ? context.query[key] : usual);
  const first = columns.find(isTime) ?? columns[0];
  const x = kept("x", names, first.name);
  const choice = {
    x,
    y: kept("y", numbers, numbers.find((name) => name !== x) ?? numbers[0]),
    by: kept("by", names, ""),
    shape: kept(
      "shape",
      SHAPES.map(([key]) => key),
      isTime(first) || first.is_number ? "lines" : "bar",
    ),
  };
  const [plot, note] = [h(".plot"), h("p.muted")];

  function draw() {
    const [series, across] = [seriesOf(cells, choice), columns[names.indexOf(choice.x)]];
    const look = (at) => ({ mode: choice.shape, line: { dash: DASHES[at % DASHES.length] }, marker: { symbol: at } });
    const traces = series
      .slice(0, MOST_SERIES)
      .map((each, at) => ({ ...each, ...(choice.shape === "bar" ? { type: "bar" } : look(at)) }));
    const type = isTime(across) ? "date" : across.is_number ? "linear" : "category";
    const xaxis = { type, title: { text: plain(isInstant(across) ? `${choice.x} (${zone()})` : choice.x) } };
    const layout = {
      height: 380,
      xaxis,
      yaxis: { title: { text: plain(choice.y), standoff: 12 } },
      showlegend: Boolean(choice.by),
      uirevision: JSON.stringify(choice),
    };
    fill(note, series.length > MOST_SERIES && `The first ${MOST_SERIES} of ${series.length} series.`);
    chart(plot, `${choice.y} by ${choice.x}`, traces, layout).catch((error) => fill(note, problem(error)));
  }

  function choosing(label, key, options) {
    const onchange = ({ target }) => (context.setQuery({ [key]: (choice[key] = target.value) }), draw());
    return field(label, select(options, { value: choice[key], onchange }));
  }
  const choices = [
    choosing("Across", "x", names),
    choosing("Up", "y", numbers),
    choosing("A series for each", "by", [["", "None"], ...names]),
  ];
  fill(parent, h(".results", h(".choices", choices, choosing("Shape", "shape", SHAPES)), plot, note));
  draw();
}
