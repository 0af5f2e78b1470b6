// What a reader of an alert needs first: what will be late, by how much, and because of which task.

import { h } from "../../lib/dom.js";
import { taskLink } from "../../lib/links.js";
import { figure, tone } from "../../lib/parts.js";
import { chance, dateTime, length, millis } from "../../lib/times.js";
import { clockOf, isDone, logLink, secondsBetween, stateBadge } from "./words.js";

export function verdict(data) {
  const classes = `section.verdict.${tone(data.status).name}`;
  const past = data.isPast && h("p.label", `As it was known at ${dateTime(data.at)}`);
  if (!data.estimated_finish) {
    const advice = h(
      "p.muted",
      "Check its tasks, and whether it is enabled, under ",
      h("a", { href: "#/manage" }, "Manage"),
      ".",
    );
    return h(classes, past, h("p.sentence", `${data.summary}.`), advice);
  }
  const [cause, blocker] = [data.byId.get(data.cause), data.byId.get(data.blocker)];
  return [
    h(
      classes,
      past,
      h("p.sentence", outcome(data), cause && [isCalm(data) ? "; " : ", because ", reason(data, cause)], "."),
      cause && contact(data, cause, isCalm(data) ? (data.finished_at ? "Lost most time" : "Waiting for") : "Cause"),
      blocker && blocker !== cause && contact(data, blocker, "Now waiting for"),
    ),
    figures(data),
  ];
}

const isGivenUp = (data) => !data.finished_at && millis(data.closes_at) <= millis(data.at);
const isCalm = (data) => data.status === "safe";

function outcome(data) {
  const [clock, gap] = [clockOf(data), length(Math.abs(data.slack_s))];
  const amount = h("span.toned", data.slack_s < 0 ? `${gap} late` : `${gap} to spare`);
  const finish = clock(data.estimated_finish);
  if (isGivenUp(data)) return `${data.baseline} did not finish and was given up at ${clock(data.closes_at)}`;
  if (data.status === "unknown") return `${data.baseline} is due at ${clock(data.commit_at)} and its finish is not known`;
  const verb = data.finished_at ? "finished" : "is expected";
  const risk = data.status === "warning" && !data.finished_at && " and is at risk";
  if (data.slack_s < 0) return [`${data.baseline} ${verb} at ${finish}, `, amount];
  return [`${data.baseline} ${verb} at ${finish} with ${data.status === "safe" ? "" : "only "}`, amount, risk];
}

function reason(data, task) {
  const name = h("strong", task.task);
  if (task.id !== data.blocker) return [name, ...loss(data, task)];
  const clock = clockOf(data);
  const usual = task.predicted_runtime_s == null ? "has never succeeded" : `usually takes ${length(task.predicted_runtime_s)}`;
  const overdue = task.delay_s >= 60 ? `, ${length(task.delay_s)} past its usual start` : "";
  const doing = {
    running: `has run for ${length(secondsBetween(task.start, data.at))}${lateStart(task)} and ${usual}`,
    failed: `failed at ${clock(task.failed_at)} and ${usual}`,
    cancelled: `was cancelled at ${clock(task.failed_at)} and ${usual}`,
    cleared: `was cleared and ${usual}`,
    queued: `is still queued${overdue && `${overdue},`} and ${usual}`,
  };
  return [name, " ", doing[task.state] ?? `has not started${overdue && `${overdue},`} and ${usual}`];
}

function lateStart(task) {
  const late = secondsBetween(task.usual_start, task.start);
  if (task.failed_at) return " after a failed attempt";
  return task.delay_s != null && late >= 60 ? ` after starting ${length(late)} late` : "";
}

/** Of a task that is not the one that blocks. */
function loss(data, task) {
  const parts = data.lateness?.filter((part) => part.task === task.task && part.part !== "other_tasks");
  const lost = length(parts?.reduce((sum, part) => sum + part.extra_s, 0) ?? task.delay_s);
  const ran = secondsBetween(task.start, task.end);
  if (!isDone(task)) return [` has lost ${lost}`];
  if (task.failed_at) return [` lost ${lost}, with a failed attempt`];
  const isSlow = ran - task.predicted_runtime_s > secondsBetween(task.usual_start, task.start);
  return [
    isSlow ? ` took ${length(ran)} instead of ${length(task.predicted_runtime_s)}` : ` lost ${lost}, mostly waiting to start`,
  ];
}

function contact(data, task, label) {
  const owner = task.owner ?? data.owner;
  return h(
    ".row.contact",
    h("span.label", label),
    h("a", { href: taskLink(task.task) }, task.task),
    stateBadge(task.state),
    h("span", owner ? [h("span.muted", task.owner ? "Owner " : "Baseline's owner "), owner] : h("span.muted", "No owner is set")),
    logLink(task),
  );
}

function figures(data) {
  const clock = clockOf(data);
  const historical = data.historical_finish && `historical finish ${clock(data.historical_finish)}`;
  const usual = data.usual_finish ? `usually ${clock(data.usual_finish)}` : historical;
  const done = (data.states.success ?? 0) + (data.states.skipped ?? 0);
  const all = Object.values(data.states).reduce((sum, count) => sum + count, 0);
  const isKnown = data.status !== "unknown" && !isGivenUp(data);
  const range = data.finish_p90 ? `90% by ${clock(data.finish_p90)}` : "too little history for a range";
  return h(
    ".figures",
    figure(data.finished_at ? "Finished" : "Expected", isKnown ? clock(data.estimated_finish) : "–", usual),
    figure("Commit time", clock(data.commit_at), `warning at ${clock(data.warn_at)}`),
    figure(
      data.slack_s < 0 ? "Late by" : "Slack",
      isKnown ? length(Math.abs(data.slack_s)) : "–",
      `${done} of ${all} tasks done`,
    ),
    data.finished_at
      ? figure("Outcome", data.slack_s < 0 ? "Missed" : "Met")
      : figure("Chance of a miss", chance(data.miss_probability), range),
  );
}
