// Charts by Plotly, which is large and so is loaded only when one is drawn.

import { load } from "./dom.js";
import { wall } from "./times.js";

/** A colour of the present theme, such as `colour("bad")` or `colour("series-2")`. */
export function colour(name) {
  document.body.style.caretColor = `var(--${name})`;
  const found = getComputedStyle(document.body).caretColor;
  document.body.style.caretColor = "";
  return found;
}

/** Plotly reads tags in every text, so pass users' text through this. */
export const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("%", "&#37;");
/** Plotly knows no zones, so times go in as wall-clock text. */
export const chartTime = (time) => (time == null ? null : wall(time));

/** Draws or redraws Plotly's traces in an element that is on the page. `label` says in words what the chart shows. */
export async function chart(element, label, traces, layout = {}) {
  await load("libraries/plotly.js");
  if (!element.isConnected) return;
  element.setAttribute("role", "img");
  element.setAttribute("aria-label", label);
  const axis = { gridcolor: colour("line"), linecolor: colour("line"), zeroline: false, automargin: true };
  const themed = {
    height: 280,
    margin: { l: 8, r: 8, t: 8, b: 8 },
    paper_bgcolor: "transparent",
    plot_bgcolor: "transparent",
    font: { family: getComputedStyle(element).fontFamily, size: 12, color: colour("muted") },
    colorway: [1, 2, 3, 4, 5, 6].map((number) => colour(`series-${number}`)),
    legend: { orientation: "h", y: 1.02, yanchor: "bottom" },
    hoverlabel: { bgcolor: colour("card"), bordercolor: colour("line"), font: { color: colour("text") } },
    uirevision: "kept",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
  };
  await Plotly.react(element, traces, themed, { responsive: true, displayModeBar: false });
}

export const discardCharts = (root) => root.querySelectorAll(".js-plotly-plot").forEach((each) => Plotly.purge(each));
