// The instance's events and extensions, and what a person can do about them.

import { mayChange, post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { link } from "../../lib/links.js";
import { ask, badge, card, field, table, toast } from "../../lib/parts.js";
import { millis } from "../../lib/times.js";
import { clockOf, isOfNote } from "./words.js";

const FEW = 8;
const why = () => field("Why", h("input", { name: "why", maxlength: 4000 }), "Optional; it is kept with your token's name.");

export async function extend(data, view) {
  const by = field(
    "Extend by",
    h("input", { name: "by", value: "30m", required: true }),
    "Such as 30m or 2h. The warning time moves with it.",
  );
  const about = h("p", `Only this instance moves. It is now due at ${clockOf(data)(data.commit_at)}.`);
  await ask("Extend the deadline", [about, by, why()], "Extend", async (given) => {
    const moved = await post("extensions", {
      baseline: data.baseline,
      business_time: data.business_time,
      by: given.by,
      why: given.why || null,
    });
    toast(`Now due at ${clockOf(data)(moved.commit_at)}.`);
    view.refresh();
  });
}

function acknowledge(events, view) {
  const about = h(
    "p",
    `This stops the reminders and the escalation of ${events.length === 1 ? "this event" : `${events.length} events`}.`,
  );
  return ask("Acknowledge", [about, why()], "Acknowledge", async (given) => {
    await post("events/ack", { ids: events.map((event) => event.id), why: given.why || null });
    view.refresh();
  });
}

export function eventsCard(data, history, view) {
  const clock = clockOf(data);
  const isKnown = (time) => time != null && (!data.isPast || millis(time) <= millis(data.at));
  const moves = history.extensions.map(({ ts, commit_at, who, why }) => {
    return { ts, kind: "extended", message: `${who} moved the commit time to ${clock(commit_at)}${why ? `: ${why}` : ""}` };
  });
  const rows = [...moves, ...history.events].filter((row) => isKnown(row.ts)).sort((a, b) => millis(b.ts) - millis(a.ts));
  const open = mayChange() && !data.isPast ? rows.filter((row) => row.id && !row.acknowledged_at && !row.recovered_at) : [];
  const button = (key, events, text) => h("button", { "data-key": key, onclick: () => acknowledge(events, view) }, text);
  const stateOf = (row) =>
    isKnown(row.recovered_at) ? badge("recovered", `recovered ${clock(row.recovered_at)}`) : badge("new", "open");
  const answerTo = (row) =>
    isKnown(row.acknowledged_at)
      ? [row.acknowledged_by, `at ${clock(row.acknowledged_at)}`, row.acknowledged_why && `(${row.acknowledged_why})`]
          .filter(Boolean)
          .join(" ")
      : open.includes(row)
        ? button(row.id, [row], "Acknowledge")
        : "–";
  const isFirst = (row) => !row.id || !isKnown(row.recovered_at) || isOfNote(data, row);
  const few = new Set(rows.toSorted((a, b) => isFirst(b) - isFirst(a)).slice(0, FEW));
  const showsAll = view.query.events === "all";
  const toggle = () => view.change({ events: showsAll ? null : "all" }, true);
  const columns = [
    { title: "Time", cell: (row) => clock(row.ts) },
    {
      title: "Event",
      cell: (row) =>
        row.id ? h("a", { href: link(["events", row.id]) }, badge(row.severity, row.kind.replaceAll("_", " "))) : badge(row.kind),
    },
    { title: "Message", cell: (row) => h("span.message", row.message) },
    { title: "State", cell: (row) => (row.id ? stateOf(row) : "–") },
    { title: "Acknowledged", cell: answerTo },
  ];
  return card(
    null,
    h(".heading", h("h2", "Events"), open.length > 1 && button("all", open, `Acknowledge all ${open.length} open`)),
    rows.length
      ? table(columns, showsAll ? rows : rows.filter((row) => few.has(row)))
      : h("p.muted", "Nothing has been raised for this instance."),
    rows.length > FEW &&
      h(".row", h("button", { "data-key": "events", onclick: toggle }, showsAll ? "Show fewer" : `Show all ${rows.length}`)),
  );
}
