// The Gantt chart. Positions are percentages, so it needs neither a library nor a size.

import { fill, h, svg } from "../../lib/dom.js";
import { empty } from "../../lib/parts.js";
import { businessTime, length, millis, wall } from "../../lib/times.js";
import { clockOf, hasStarted, isDone, secondsBetween, stateTone } from "./words.js";

const SMALL_SCOPE = 25;
const ROWS_AT_ONCE = 100;
const TICK_MINUTES = [1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720, 1440];
// In percent of the width. The warning line comes before the commit line, so their labels point apart.
const LABEL_LEFT_PAST = { warning: 33, now: 50, commit: 67 };
const LEGEND = {
  real: "Real",
  predicted: "Predicted",
  failed: "Failed attempts",
  wait: "Waiting",
  usual: "Usual run",
  range: "Forecast to 90%",
};

export function ganttChart({ query, change, holdsAll }) {
  let [rowLimit, timer, redraw] = [ROWS_AT_ONCE];
  const choose = (show) =>
    h("button", { onclick: () => change({ show, q: (search.value = "") }, show === "path" || holdsAll()) });
  const [pathOnly, everything, body] = [choose("path"), choose("all"), h(".stack")];
  const search = h("input", {
    type: "search",
    placeholder: "Find a task or owner",
    "aria-label": "Find a task or owner",
    value: query.q,
    oninput() {
      clearTimeout(timer);
      timer = setTimeout(() => change({ q: search.value }, holdsAll()), 150);
    },
  });
  const element = h("section.card", h(".heading", h("h2", "Timeline"), h(".row", pathOnly, everything, search)), body);

  function show(data) {
    redraw = () => show(data);
    if ((element.hidden = !data.path.length)) return;
    const scope = Object.values(data.states).reduce((sum, count) => sum + count, 0);
    const showsAll = Boolean(query.q) || (query.show ? query.show === "all" : scope <= SMALL_SCOPE && data.whole);
    pathOnly.textContent = `Critical path (${data.path.length})`;
    everything.textContent = `All tasks (${scope.toLocaleString("en")})`;
    pathOnly.setAttribute("aria-pressed", String(!showsAll));
    everything.setAttribute("aria-pressed", String(showsAll));
    const found = showsAll ? matching(data, query.q) : data.path;
    if (!found.length) return fill(body, empty("No task of this instance matches.", "Try a part of its name or of its owner's."));
    const rows = mostTelling(data, found, rowLimit, showsAll);
    const more = h("button", { "data-key": "more", onclick: () => ((rowLimit += 2 * ROWS_AT_ONCE), redraw()) }, "Show more");
    const which = showsAll ? "those with the least slack" : "those nearest the cause";
    fill(
      body,
      chart(data, rows, (task) => change({ task: task.task })),
      rows.length < found.length && h(".row", more, h("span.muted", `${rows.length} of ${found.length} are shown: ${which}.`)),
      legend(),
    );
  }
  return { element, show };
}

function matching(data, text = "") {
  const wanted = text.trim().toLowerCase();
  return data.tasks.filter((task) => `${task.task}\n${task.owner ?? ""}`.toLowerCase().includes(wanted));
}

function mostTelling(data, tasks, most, showsAll) {
  if (!showsAll) {
    const first = Math.min(tasks.findIndex((task) => task.id === data.cause) - most / 2, tasks.length - most);
    return data.cause == null ? tasks.slice(-most) : tasks.slice(Math.max(0, first), Math.max(0, first) + most);
  }
  const critical = new Set(data.critical_path);
  const urgent = tasks.toSorted(
    (a, b) => critical.has(b.id) - critical.has(a.id) || isDone(a) - isDone(b) || a.slack_s - b.slack_s,
  );
  return urgent.slice(0, most).sort((a, b) => millis(a.start) - millis(b.start) || a.id - b.id);
}

function scaleOf(data, rows) {
  const limits = [data.warn_at, data.commit_at, data.estimated_finish, data.finish_p90].filter(Boolean).map(millis);
  // The run of an earlier period may lie days back, and would squeeze the rest.
  const own = rows.filter((task) => !isDone(task) || millis(task.business_time) >= millis(data.business_time));
  const times = [
    ...limits,
    ...(own.length ? own : rows).flatMap((task) => [task.first_start ?? task.start, task.end].map(millis)),
  ];
  if (!data.finished_at && rows.some((task) => task.state !== "pending" || task.delay_s > 0)) times.push(millis(data.at));
  const cause = rows.find((task) => task.id === data.cause);
  if (cause && own.includes(cause)) times.push(millis(cause.usual_start));
  const [low, high] = [times.reduce((a, b) => Math.min(a, b)), times.reduce((a, b) => Math.max(a, b))];
  const margin = Math.max((high - low) * 0.03, 30_000);
  const [start, end] = [low - margin, high + margin];
  const share = (time) => Math.min(100, Math.max(0, ((millis(time) - start) / (end - start)) * 100));
  return { start, end, share, x: (time) => `${share(time)}%`, holds: (time) => start <= millis(time) && millis(time) <= end };
}

function ticks({ start, end }) {
  const wanted = (end - start) / 60_000 / (innerWidth < 720 ? 4 : 10);
  const step = 60_000 * (TICK_MINUTES.find((minutes) => minutes >= wanted) ?? Math.ceil(wanted / 1440) * 1440);
  const offset = Date.parse(`${wall(start).replace(" ", "T")}Z`) - Math.floor(start / 1000) * 1000;
  const first = Math.ceil((start + offset) / step) * step - offset;
  return Array.from({ length: Math.floor((end - first) / step) + 1 }, (_, index) => first + index * step);
}

function band(scale, kind, from, to, y, height) {
  const [x, width] = [scale.x(from), `${Math.max(0.25, scale.share(to) - scale.share(from))}%`];
  return millis(to) >= millis(from) && svg(`rect.${kind}`, { x, width, y, height, rx: kind === "range" ? 0 : 3 });
}

function chart(data, rows, select) {
  const [scale, clock, critical] = [scaleOf(data, rows), clockOf(data), new Set(data.critical_path)];
  const marks = [
    ["commit", "Commit", data.commit_at],
    ["warning", "Warning", data.warn_at],
    ["now", data.isPast ? "Then" : "Now", data.at],
  ];
  const shownMarks = marks.filter(([, , time]) => scale.holds(time));
  const line = (kind, time, y1) => svg(`line.${kind}`, { x1: scale.x(time), x2: scale.x(time), y1, y2: "100%" });
  const label = (kind, time, y, text, isLeft) =>
    svg(`text.${kind}`, { x: scale.x(time), y, dx: isLeft ? -5 : 5, "text-anchor": isLeft ? "end" : "start" }, text);
  const tickText = (time) => (wall(time).includes(" 00:00") ? wall(time).slice(5, 10) : wall(time).slice(11, 16));
  const behind = svg(
    "svg.lines",
    { "aria-hidden": "true" },
    ticks(scale).map((time) => [line("tick", time, 48), scale.share(time) < 93 && label("tick", time, 60, tickText(time))]),
    data.finish_p90 && !data.finished_at && band(scale, "range", data.estimated_finish, data.finish_p90, 66, "100%"),
    shownMarks.map(([kind, , time], index) => line(kind, time, 2 + 15 * index)),
    shownMarks.map(([kind, name, time], index) =>
      label(kind, time, 12 + 15 * index, `${name} ${clock(time)}`, scale.share(time) > LABEL_LEFT_PAST[kind]),
    ),
  );
  const counts = Map.groupBy(rows, (task) => task.task);
  const lanes = rows.map((task) => {
    const { name, shape } = stateTone(task.state);
    const ofTime = counts.get(task.task).length > 1 ? ` (${businessTime(task.business_time, data.business_timezone)})` : "";
    const end = `${isDone(task) ? "" : "about "}${clock(task.end)}`;
    const span = `${hasStarted(task) ? "" : "predicted "}${clock(task.start)} to ${end}`;
    const words = `${task.task}${ofTime}: ${task.state}, ${span}${critical.has(task.id) ? ", on the critical path" : ""}`;
    const isCause = task.id === data.cause && data.status !== "safe";
    const classes = `${critical.has(task.id) ? ".critical" : ""}${isCause ? ".cause" : ""}`;
    return h(
      `button.lane.${name}${classes}`,
      {
        "data-key": `lane ${task.id}`,
        title: words,
        "aria-label": words,
        "aria-current": task === data.selected && "true",
        onclick: () => select(task),
      },
      h(
        "span.name",
        h("span.toned", shape),
        h("span.text", task.task + ofTime),
        task.delay_s >= 60 && h("span.delay", `+${length(task.delay_s)}`),
      ),
      svg("svg", bars(data, scale, task)),
    );
  });
  return h(".gantt", { role: "group", "aria-label": "Gantt chart" }, behind, lanes);
}

function bars(data, scale, task) {
  if (millis(task.end) < scale.start) return svg("text.earlier", { y: 17 }, `◂ ended ${clockOf(data)(task.end)}`);
  const bar = (kind, from, to) => band(scale, kind, from, to, 5, 14);
  const usualEnd = millis(task.usual_start) + 1000 * task.predicted_runtime_s;
  const realEnd = isDone(task) ? task.end : data.at;
  return [
    secondsBetween(task.ready_at, task.start) > 1 && band(scale, "wait", task.ready_at, task.start, 11, 2),
    task.failed_at &&
      millis(task.failed_at) <= millis(task.start) &&
      bar("failed", task.first_start ?? task.failed_at, task.failed_at),
    !isDone(task) && bar("predicted", hasStarted(task) ? data.at : task.start, task.end),
    hasStarted(task) && bar("real", task.start, realEnd),
    task.delay_s != null && (hasStarted(task) || task.delay_s > 0) && band(scale, "usual", task.usual_start, usualEnd, 21, 3),
  ];
}

function legend() {
  const sample = (kind) =>
    svg(`rect.${kind}`, {
      x: 1,
      width: 22,
      rx: 2,
      ...(["wait", "usual"].includes(kind) ? { y: 5, height: 3 } : { y: 1, height: 11 }),
    });
  const entries = Object.entries(LEGEND).map(([kind, text]) =>
    h("span", svg(`svg.${kind === "real" ? "good" : "plain"}`, sample(kind)), text),
  );
  return h(".legend", h("span", h("b.path-mark"), "Critical path"), entries);
}
