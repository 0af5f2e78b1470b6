// The tab of events.

import { fill, h } from "../../lib/dom.js";
import { pagedList } from "../../lib/paging.js";
import { card, empty } from "../../lib/parts.js";
import { periods, startOf } from "../../lib/results.js";
import { eventList } from "./list.js";
import { KINDS, SEVERITIES, anyOf } from "./words.js";

const FILTERS = ["source", "kind", "severity", "state", "alerts_only", "unacknowledged"];

export async function showEvents(context, body) {
  const { query } = context;
  const [nothing, events] = [h("div"), eventList(() => list.reload())];
  const list = pagedList(context, {
    path: "events",
    limit: 200,
    query: () => ({ ...Object.fromEntries(FILTERS.map((key) => [key, query[key]])), since: startOf(query.period) }),
    show(items) {
      events.show(items);
      const advice = [...FILTERS, "period", "offset"].some((key) => query[key])
        ? empty("No event matches.", "A source must match whole; * stands for any text.")
        : empty("No events yet.", "They appear when a baseline is at risk, a cut-off is missed or an analysis raises one.");
      fill(nothing, !items.length && advice);
    },
  });
  const filters = h(
    ".filters",
    list.text("Source", "source", "A name; * is any text"),
    list.choice("Kind", "kind", anyOf(KINDS)),
    list.choice("Severity", "severity", anyOf(SEVERITIES)),
    list.choice("State", "state", [
      ["", "Any"],
      ["new", "open"],
      ["recovered", "recovered"],
    ]),
    list.choice("Period", "period", [["", "All time"], ...periods()]),
    list.flag("Alerts only", "alerts_only"),
    list.flag("Not acknowledged", "unacknowledged"),
  );
  fill(body, filters, list.errors, card(null, events, nothing), list.pager);
  await list.start();
}
