// Where a finished instance lost and gained time.

import { h, svg } from "../../lib/dom.js";
import { taskLink } from "../../lib/links.js";
import { card, table } from "../../lib/parts.js";
import { length } from "../../lib/times.js";
import { clockOf, secondsBetween } from "./words.js";

const MOST_LISTED = 8;
const PARTS = { wait: "Waiting to start", retries: "Failed attempts", run: "Running", other_tasks: "Other guaranteed tasks" };
const signed = (seconds) => `${seconds >= 0.5 ? "+" : ""}${length(seconds)}`;

export function latenessCard(data) {
  if (!data.lateness) return null;
  const [clock, total] = [clockOf(data), secondsBetween(data.usual_finish, data.finished_at)];
  const parts = data.lateness.filter((part) => part.extra_s).sort((a, b) => Math.abs(b.extra_s) - Math.abs(a.extra_s));
  const sum = (key) => parts.slice(MOST_LISTED).reduce((all, part) => all + part[key], 0);
  const rest = {
    part: `${parts.length - MOST_LISTED} smaller parts`,
    actual_s: sum("actual_s"),
    usual_s: sum("usual_s"),
    extra_s: sum("extra_s"),
  };
  const rows = [...parts.slice(0, MOST_LISTED), ...(parts.length > MOST_LISTED ? [rest] : [])];
  const [low, high] = [Math.min, Math.max].map((pick) => pick(0, ...rows.map((row) => row.extra_s)));
  const share = (seconds) => `${(100 * seconds) / (high - low)}%`;
  const bar = ({ extra_s }) =>
    svg(
      `svg.share.${extra_s > 0 ? "bad" : "good"}`,
      { "aria-hidden": "true" },
      svg("rect.real", { x: share(Math.min(0, extra_s) - low), width: share(Math.abs(extra_s)), height: 12, rx: 2 }),
    );
  const columns = [
    { title: "Task", cell: (row) => row.task && row.part !== "other_tasks" && h("a", { href: taskLink(row.task) }, row.task) },
    { title: "Part", cell: (row) => PARTS[row.part] ?? row.part },
    { title: "Took", cell: (row) => length(row.actual_s), number: true },
    { title: "Usually", cell: (row) => length(row.usual_s), number: true },
    { title: "Difference", cell: (row) => h("strong", signed(row.extra_s)), number: true },
    { title: "", cell: bar, minor: true },
  ];
  const against = total
    ? `${length(Math.abs(total))} ${total > 0 ? "later" : "earlier"} than its usual ${clock(data.usual_finish)}`
    : "as usual";
  return card(
    "Where the time went",
    h("p.muted", `It finished at ${clock(data.finished_at)}, ${against}.`),
    rows.length > 0 && table(columns, rows),
  );
}
