// One cut-off: how it stands, its rule, and when its arrivals came.

import { get, mayChange } from "../lib/api.js";
import { chart, chartTime, colour } from "../lib/charts.js";
import { h, load } from "../lib/dom.js";
import { link, taskLink } from "../lib/links.js";
import { badge, card, empty, figure, heading, table, tone } from "../lib/parts.js";
import { ago, clock, dateTime, length, millis, zone } from "../lib/times.js";
import { outcomeStrip, verdict } from "./overview/pictures.js";
import { redraw } from "./overview/refreshing.js";

const REFRESH_MS = 5000;
const ACTIVITIES = { outgoing: "succeed", incoming: "start", any: "start or end" };
const SYMBOLS = { met: "circle", late: "triangle-up", overflow: "diamond", missed: "x" };

function ruleInWords(
  { task, flow, activity, time, cron, max_duration: most, calendar, warning, instances, notifications },
  timezone,
) {
  const named = (name) => h("a", { href: taskLink(name) }, name);
  const due = most
    ? `within ${most} of the flow's start`
    : [time ? `by ${time}` : ["by ", h("code", cron)], ` (${timezone})`, calendar && ` on the days of ${calendar}`];
  return h(
    "p",
    named(task ?? flow.at(-1)),
    ` must ${ACTIVITIES[activity]} `,
    instances > 1 && `${instances} times `,
    due,
    ". ",
    warning && `It warns ${warning} ahead. `,
    flow.length > 0 && ["The flow is ", flow.map((name, at) => [at > 0 && " → ", named(name)]), ". "],
    !notifications && "Its notifications are off.",
  );
}

function summary({ present, rule, outcomes }) {
  const { name, commit_at: due, finished_at: arrived, slack_s: slack } = present;
  const met = outcomes.filter((each) => ["met", "overflow"].includes(each.status)).length;
  const next = present.next_due;
  return [
    heading(
      [name, " ", badge(present.status)],
      ["Cut-off", present.description, present.owner && `owner ${present.owner}`].filter(Boolean).join(" · "),
      h("a.button", { href: link(["events"], { source: name }) }, "Its alerts"),
      mayChange() && h("a.button", { href: link(["manage", "cutoffs", name]) }, "Edit"),
    ),
    h(
      ".figures",
      figure("Due", clock(due), due && ago(due)),
      figure(
        "Arrived",
        arrived ? clock(arrived) : due ? `${present.arrived} of ${present.expected}` : "–",
        due && `${length(Math.abs(slack))} ${slack < 0 ? (arrived ? "late" : "overdue") : arrived ? "early" : "left"}`,
      ),
      figure("Next due", clock(next), next && ago(next)),
      figure(
        "On time",
        outcomes.length ? `${Math.floor((100 * met) / outcomes.length)}%` : "–",
        `${met} of the last ${outcomes.length}`,
      ),
    ),
    card("Rule and last 30 outcomes", ruleInWords(rule, present.timezone), outcomeStrip(present)),
  ];
}

function history({ present, outcomes }, chosen) {
  if (!outcomes.length)
    return empty(
      "Nothing has fallen due yet.",
      present.enabled ? "Outcomes appear here as its runs arrive or its time passes." : "It is disabled. Enable it under Manage.",
    );
  const columns = [
    { title: "Due", cell: (row) => dateTime(row.due_at) },
    { title: "Outcome", cell: (row) => badge(row.status) },
    { title: "Arrived", cell: (row) => clock(row.finished_at, row.due_at) },
    { title: "Against the due time", cell: verdict },
    { title: "Arrivals", number: true, minor: true, cell: (row) => `${row.arrived} of ${row.expected}` },
    ...(present.subtype === "duration"
      ? [{ title: "Run", minor: true, cell: (row) => `${dateTime(row.business_time)} ${row.run_id ?? ""}` }]
      : []),
  ];
  return table(columns, outcomes.toReversed(), (row) => ({
    "aria-current": millis(row.due_at) === millis(chosen ?? "") && "true",
  }));
}

function drawArrivals(element, outcomes) {
  const minutes = (row) => (row.status === "missed" ? 0 : (millis(row.finished_at) - millis(row.due_at)) / 60_000);
  const traces = Object.entries(SYMBOLS).map(([status, symbol]) => {
    const rows = outcomes.filter((row) => row.status === status);
    const marker = { symbol, size: status === "met" ? 7 : 11, color: colour(tone(status).name) };
    return {
      name: status,
      mode: "markers",
      marker,
      x: rows.map((row) => chartTime(row.due_at)),
      y: rows.map(minutes),
      text: rows.map(verdict),
      hoverinfo: "x+text",
    };
  });
  const yaxis = {
    title: { text: "minutes after the due time" },
    zeroline: true,
    zerolinecolor: colour("bad"),
    rangemode: "tozero",
  };
  return chart(
    element,
    "Each arrival against its due time",
    traces.filter((each) => each.x.length),
    { yaxis, showlegend: true },
  );
}

export default async function cutoff({ root, parts, query, signal, title, every }) {
  const name = parts.join("/");
  if (!name) return location.replace(link([], { type: "cutoff" }));
  title(name);
  const [top, plot, past] = [h(".stack"), h(".plot"), h("div")];
  const arrivals = card(`Arrivals (${zone()})`, plot);
  const styled = Promise.all([load("views/overview.css"), load("views/cutoff.css")]);
  let drawn;
  root.classList.add("cutoff");
  await every(REFRESH_MS, async () => {
    const [answer] = await Promise.all([get(`cutoffs/${encodeURIComponent(name)}`, {}, signal), styled]);
    if (!top.parentNode) root.append(top, arrivals, card("Outcomes", past));
    redraw(top, [answer, clock(Date.now())], () => summary(answer));
    redraw(past, [answer.outcomes, answer.present.enabled], () => history(answer, query.due));
    arrivals.hidden = !answer.outcomes.length;
    if (drawn === (drawn = JSON.stringify(answer.outcomes)) || arrivals.hidden) return;
    drawArrivals(plot, answer.outcomes).catch((error) => (plot.textContent = error.message));
  });
  past.querySelector("[aria-current]")?.scrollIntoView({ block: "center" });
}
