// The two small pictures of a deadline: its finish against its limits, and its last outcomes.

import { h } from "../../lib/dom.js";
import { instanceLink, link } from "../../lib/links.js";
import { tone } from "../../lib/parts.js";
import { businessTime, clock, length, millis, now } from "../../lib/times.js";

// Where the commit time stands in every bar, so that the eye can run down the column.
const COMMIT_AT = 0.76;
const SLOTS = 30;

export const deadlineLink = (row, time) =>
  row.type === "baseline" ? instanceLink(row.name, time) : link(["cutoffs", row.name], { due: time });

export function finishBar(row) {
  if (!row.commit_at || row.group === "off") return null;
  const commit = millis(row.commit_at);
  const [warn, finish] = [row.warn_at ?? commit, row.finished_at ?? row.estimated_finish ?? now()].map(millis);
  const late = row.finished_at || !row.finish_p90 ? finish : Math.max(finish, millis(row.finish_p90));
  const before = Math.max(1.12 * (commit - finish), 2 * (commit - warn), 60_000);
  const span = Math.max(before / COMMIT_AT, (1.2 * (late - commit)) / (1 - COMMIT_AT));
  const at = (time) => 100 * (COMMIT_AT + (time - commit) / span);
  const piece = (name, from, to = from) => {
    const element = h(name);
    Object.assign(element.style, { left: `${from}%`, ...(to > from && { width: `${to - from}%` }) });
    return element;
  };
  const words = [
    row.finished_at ? `Finished ${clock(finish)}` : row.estimated_finish ? `Expected ${clock(finish)}` : "Not yet arrived",
    late > finish && `90% likely by ${clock(late)}`,
    warn < commit && `warning at ${clock(warn)}`,
    `due ${clock(commit)}`,
  ]
    .filter(Boolean)
    .join(", ");
  return h(
    `.finish-bar.${tone(row.status).name}`,
    { role: "img", "aria-label": words, title: words },
    warn < commit && piece("i.margin", at(warn), at(commit)),
    piece("i.beyond", at(commit), 100),
    late > finish && piece("i.range", at(finish), at(late)),
    piece(row.finished_at ? "i.point.done" : row.estimated_finish ? "i.point" : "i.now", at(finish)),
  );
}

export function verdict({ due_at, finished_at, status }) {
  if (!finished_at || status === "missed") return "not finished";
  const spare = (millis(due_at) - millis(finished_at)) / 1000;
  return `${length(Math.abs(spare))} ${spare < 0 ? "late" : "early"}`;
}

/** One stop for Tab; the arrow keys move within it. */
export function outcomeStrip(row) {
  const marks = row.outcomes.map((each, place) => {
    const time = row.type === "baseline" ? each.business_time : each.due_at;
    const words = `${businessTime(time, row.timezone)}: ${each.status}, ${verdict(each)}`;
    const tabindex = place === row.outcomes.length - 1 ? 0 : -1;
    return h(`a.${tone(each.status).name}`, {
      href: deadlineLink(row, time),
      title: words,
      "aria-label": words,
      tabindex,
      "data-key": `${row.type} ${row.name} ${time}`,
    });
  });
  function onkeydown(event) {
    const place = marks.indexOf(event.target);
    const next = marks[{ ArrowLeft: place - 1, ArrowRight: place + 1, Home: 0, End: marks.length - 1 }[event.key]];
    if (!next || event.altKey) return;
    event.preventDefault();
    next.focus();
  }
  const gaps = Array.from({ length: SLOTS - marks.length }, () => h("i"));
  return h(".outcomes", { role: "group", "aria-label": `Last ${marks.length} outcomes of ${row.name}`, onkeydown }, gaps, marks);
}

export function legend() {
  const mark = (name, text) => h("span", h("span.outcomes", h(`b.${name}`)), text);
  const key = (name, text) => h("span", h("span.finish-bar.plain", h(name)), text);
  return h(
    ".legend.muted",
    h(
      "div",
      key("i.point", "estimate"),
      key("i.range", "90% likely by"),
      key("i.point.done", "finished"),
      key("i.now", "still waiting"),
      key("i.margin", "warning"),
      key("i.beyond", "past due"),
    ),
    h("div", mark("good", "on time"), mark("warn", "close, or a late arrival"), mark("bad", "missed")),
  );
}
