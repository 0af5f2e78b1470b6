// The chosen task, and what a change of its runtime would do to every baseline.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { instanceLink, taskLink } from "../../lib/links.js";
import { badge, card, problem, table } from "../../lib/parts.js";
import { chance, clock, length, millis } from "../../lib/times.js";
import { clockOf, hasStarted, isDone, logLink, stateBadge } from "./words.js";

const [MOST_LISTED, MOST_NEIGHBOURS] = [50, 4];

export function taskCard({ query, change, signal }) {
  let data, asked, isAwaited;
  const [facts, effects, hint] = [h(".stack"), h(".slot", { "aria-live": "polite" }), h("p.muted")];
  const input = h("input", { "aria-label": "Change of runtime", size: 7, required: true, value: query.change ?? "+30m" });
  const onsubmit = (event) => {
    event.preventDefault();
    [asked, isAwaited] = [null, true];
    change({ task: data.selected.task, change: input.value.trim() }, data.focus != null);
  };
  const form = h(
    "form.row",
    { onsubmit },
    h("strong", "What if its runtime changes by"),
    input,
    h("button.primary", "Show the effect"),
  );
  const element = h("section.card.chosen", facts, form, hint);

  function show(next) {
    data = next;
    const task = data.selected;
    if ((element.hidden = !task)) return;
    const isAbsent = query.task && data.focus == null;
    fill(
      facts,
      isAbsent && h(".notice.warn", `This instance needs no task ${query.task}.`),
      factsOf(data, task),
      neighbours(data, task, change),
    );
    form.hidden = isDone(task);
    hint.textContent = isDone(task)
      ? "It has finished. To ask what if, choose an unfinished task or move the slider back."
      : "Longer as +30m, or shorter as -10m. Nothing is changed. Choose another task in the timeline or the graph.";
    const question =
      query.change && !isDone(task) && !isAbsent ? JSON.stringify([task.task, query.change, query.at, data.commit_at]) : "";
    if (asked !== (asked = question)) question ? answer(question, task.task, query.change) : fill(effects);
  }

  async function answer(question, task, by) {
    const close = h("button.quiet", { onclick: () => change({ change: null }, true) }, "Close");
    const say = (...content) =>
      question === asked &&
      fill(
        effects,
        card(
          null,
          h(".heading", h("h2", `If ${task} takes ${by.replace(/^[+-]/, "")} ${by.startsWith("-") ? "less" : "longer"}`), close),
          content,
        ),
      );
    say(h("p.muted", "Working it out for every baseline…"));
    try {
      // Without a business time, each other baseline answers for its own present instance.
      const { at, baseline, business_time: own } = data;
      const present = await get(`baselines/${encodeURIComponent(baseline)}`, { at }, signal);
      const business_time = millis(present.business_time) === millis(own) ? null : own;
      say(effectsOf(await get("what-if", { change: `${task}=${by}`, at, business_time }, signal), data));
    } catch (error) {
      say(problem(error));
    }
    if (isAwaited) effects.scrollIntoView({ block: "nearest" });
    isAwaited = false;
  }
  return { element, effects, show };
}

function factsOf(data, task) {
  const clock = clockOf(data);
  const facts = [
    [hasStarted(task) ? "Started" : "Expected to start", clock(task.start)],
    [isDone(task) ? "Ended" : "Expected to end", clock(task.end)],
    ["Usually takes", length(task.predicted_runtime_s)],
    ["Latest start", clock(task.latest_start_commit)],
    ["Slack", length(task.slack_s)],
    [task.delay_s < 0 ? "Gained" : "Lost", length(task.delay_s == null ? null : Math.abs(task.delay_s))],
    ["Attempt", task.attempt ?? "–"],
    ["Owner", task.owner ?? "–"],
  ];
  return [
    h(".row", h("h2", h("a", { href: taskLink(task.task) }, task.task)), stateBadge(task.state), logLink(task)),
    h(
      "dl",
      facts.map(([label, value]) => h("div", h("dt.label", label), h("dd", value))),
    ),
  ];
}

function neighbours(data, task, change) {
  return ["Waits for", "Comes before"].map((label, end) => {
    const others = data.edges.filter((edge) => edge[1 - end] === task.id).map((edge) => data.byId.get(edge[end]));
    const choices = others
      .sort((a, b) => a.slack_s - b.slack_s)
      .slice(0, MOST_NEIGHBOURS)
      .map((other) =>
        h(
          "button.quiet",
          { "data-key": `near ${other.id}`, onclick: () => change({ task: other.task }) },
          stateBadge(other.state, other.task),
        ),
      );
    const more = others.length > MOST_NEIGHBOURS && h("span.muted", "and more");
    return others.length > 0 && h(".row.near", h("span.label", label), choices, more);
  });
}

function effectsOf({ baselines, notes, at }, data) {
  const isMoved = (row) => row.moved_s || row.status_before !== row.status_after;
  const moved = baselines.filter(isMoved);
  const rows = [
    ...baselines.filter((row) => row.baseline === data.baseline),
    ...moved.filter((row) => row.baseline !== data.baseline),
  ];
  const pair = (key, shown) => (row) => {
    const [before, after] = ["before", "after"].map((side) => row[`${key}_${side}`]);
    return h("span", before !== after && [h("span.muted", shown(before, row)), " → "], shown(after, row));
  };
  const columns = [
    { title: "Baseline", cell: (row) => h("a", { href: instanceLink(row.baseline, row.business_time) }, row.baseline) },
    { title: "Status", cell: pair("status", (status) => badge(status)) },
    { title: "Expected", cell: pair("estimated_finish", (time, row) => clock(time, row.commit_at)) },
    { title: "Moves by", cell: (row) => length(row.moved_s), number: true },
    { title: "Slack", cell: pair("slack_s", length), number: true },
    { title: "Chance of a miss", cell: pair("miss_probability", chance), number: true, minor: true },
  ];
  const changed = moved.filter((row) => row.status_before !== row.status_after).length;
  const effect = `moves ${moved.length} of ${baselines.length} baselines and changes the status of ${changed}`;
  const cut = rows.length > MOST_LISTED ? ` The worst ${MOST_LISTED} are listed.` : "";
  return [
    h("p", `As of ${clock(at)}, that ${effect}.${cut}`),
    table(columns, rows.slice(0, MOST_LISTED)),
    notes.map((note) => h("p.muted", note)),
  ];
}
