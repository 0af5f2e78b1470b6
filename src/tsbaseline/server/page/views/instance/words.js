// How the parts of the view name states, times and tasks.

import { h } from "../../lib/dom.js";
import { safeUrl } from "../../lib/links.js";
import { tone } from "../../lib/parts.js";
import { clock, millis } from "../../lib/times.js";

const OWN_TONES = {
  queued: { name: "warn", shape: "◷" },
  cancelled: { name: "bad", shape: "⊘" },
  cleared: { name: "doubt", shape: "↺" },
  skipped: { name: "plain", shape: "»" },
};

export const stateTone = (state) => OWN_TONES[state] ?? tone(state);
export const stateBadge = (state, text = state) =>
  h(`span.badge.${stateTone(state).name}`, h("span", { "aria-hidden": "true" }, stateTone(state).shape), text);
export const isDone = (task) => task.state === "success" || task.state === "skipped";
export const hasStarted = (task) => isDone(task) || task.state === "running";
export const secondsBetween = (from, to) => (millis(to) - millis(from)) / 1000;
/** Times on the day of the deadline need no date. */
export const clockOf = (data) => (time) => clock(time, data.commit_at);
/** A large scope has hundreds of slowdowns and failures that changed nothing. */
export const isOfNote = (data, event) =>
  !["slowdown", "failure"].includes(event.kind) || data.path.some((task) => task.task === event.task);
export const logLink = ({ log_url }) =>
  safeUrl(log_url) && h("a", { href: log_url, target: "_blank", rel: "noopener noreferrer" }, "Open its log ↗");
