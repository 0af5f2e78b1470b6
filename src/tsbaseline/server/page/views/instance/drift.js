// How the estimate moved through the night.

import { chart, chartTime, colour, plain } from "../../lib/charts.js";
import { fill, h } from "../../lib/dom.js";
import { empty, problem } from "../../lib/parts.js";
import { millis, wall } from "../../lib/times.js";
import { nightOf } from "./slider.js";
import { clockOf, isOfNote } from "./words.js";

const FEW_EVENTS = 20;

export function driftChart({ change, signal }) {
  let [draw, drawn, isNear] = [() => {}, null, false];
  const [plot, notice] = [h(".drift"), h(".slot")];
  const element = h(
    "section.card",
    h("div", h("h2", "How the estimate moved"), h("p.muted", "Click a moment to see what was known then.")),
    notice,
    plot,
  );
  // Loading the library holds up the page, so that waits until the chart is about to be seen.
  const watcher = new IntersectionObserver((seen) => (isNear = seen.at(-1).isIntersecting) && draw());
  watcher.observe(element);
  signal.addEventListener("abort", () => watcher.disconnect());

  function show(data, history) {
    if (!history) return;
    const [start, end] = nightOf(data, history);
    const said = history.estimates.filter((row) => row.estimated_finish && row.status !== "unknown");
    plot.hidden = !said.length;
    fill(notice, plot.hidden && empty("No estimate has been recorded.", "The service records one whenever it changes."));
    draw = async () => {
      if (plot.hidden || drawn === (drawn = JSON.stringify([data.isPast && data.at, end, history]))) return;
      try {
        await plotted(plot, data, history, within(said, start, end));
        plot.removeAllListeners?.("plotly_click");
        plot.on?.("plotly_click", ({ points }) => change({ at: points.find((point) => point.customdata)?.customdata }));
      } catch (error) {
        drawn = null;
        fill(notice, problem(error));
      }
    };
    if (isNear) draw();
  }
  return { element, show };
}

/** The rows from the one in force at `start`, with the last drawn out to `end`. */
function within(rows, start, end) {
  const kept = rows.slice(
    Math.max(
      0,
      rows.findLastIndex((row) => millis(row.ts) <= start),
    ),
  );
  const at = (row, time) => ({ ...row, ts: new Date(Math.max(millis(row.ts), time)).toISOString() });
  return [at(kept[0], start), ...kept.slice(1), at(kept.at(-1), end)];
}

function plotted(plot, data, history, rows) {
  const [x, clock] = [rows.map((row) => chartTime(row.ts)), clockOf(data)];
  const steps = (name, value, line, more) => {
    const y = rows.map((row) => chartTime(value(row)));
    return {
      name,
      x,
      y,
      mode: "lines",
      line: { shape: "hv", ...line },
      hovertemplate: "%{y|%H:%M}",
      customdata: rows.map((row) => row.ts),
      ...more,
    };
  };
  const isMarked = (event) => history.events.length <= FEW_EVENTS || isOfNote(data, event);
  const events = history.events.filter((event) => millis(event.ts) >= millis(rows[0].ts) && isMarked(event));
  const estimateAt = (time) => rows.findLast((row) => millis(row.ts) <= millis(time)).estimated_finish;
  const band = { fill: "tonexty", fillcolor: colour("accent").replace("rgb(", "rgba(").replace(")", ", 0.18)") };
  const traces = [
    steps("Estimate", (row) => row.estimated_finish, { color: colour("accent"), width: 2 }),
    rows.some((row) => row.finish_p90) && steps("90% by", (row) => row.finish_p90 ?? row.estimated_finish, { width: 0 }, band),
    steps("Warning", (row) => row.warn_at, { color: colour("warn"), width: 1.5, dash: "dash" }),
    steps("Commit", (row) => row.commit_at, { color: colour("bad"), width: 1.5 }),
    {
      name: "Events",
      mode: "markers",
      x: events.map((event) => chartTime(event.ts)),
      y: events.map((event) => chartTime(estimateAt(event.ts))),
      text: events.map((event) => plain([event.kind, event.task].filter(Boolean).join(": "))),
      customdata: events.map((event) => event.ts),
      hovertemplate: "%{text}<extra></extra>",
      marker: { symbol: "diamond", size: 10, color: colour("text"), line: { color: colour("card"), width: 1 } },
    },
  ];
  const later = {
    type: "rect",
    yref: "paper",
    x0: wall(data.at),
    x1: x.at(-1),
    y0: 0,
    y1: 1,
    fillcolor: colour("card"),
    opacity: 0.75,
    line: { width: 0 },
  };
  const label = `The estimate moved from ${clock(rows[0].estimated_finish)} to ${clock(rows.at(-1).estimated_finish)}`;
  return chart(plot, label, traces.filter(Boolean), {
    hovermode: "x unified",
    dragmode: false,
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", traceorder: "normal" },
    shapes: data.isPast && millis(data.at) < millis(rows.at(-1).ts) ? [later] : [],
    xaxis: { type: "date" },
    yaxis: { type: "date", tickformat: "%H:%M" },
  });
}
