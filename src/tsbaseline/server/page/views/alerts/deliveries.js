// The tab of attempts to send.

import { fill, h } from "../../lib/dom.js";
import { pagedList } from "../../lib/paging.js";
import { badge, card, empty, table } from "../../lib/parts.js";
import { clock, wall } from "../../lib/times.js";
import { anyOf, eventLink } from "./words.js";

const STATUSES = ["sent", "failed", "refused", "given_up", "covered", "repeated", "silenced", "withdrawn"];
const MOST_LINKS = 3;

function about({ events, cause }) {
  const ids = JSON.parse(events ?? "[]");
  const links = ids.slice(0, MOST_LINKS).map((id) => [h("a", { href: eventLink(id) }, h("code", id.slice(0, 8))), " "]);
  return h(
    "div",
    cause && h("div", cause),
    links,
    ids.length > MOST_LINKS && h("span.muted", `and ${ids.length - MOST_LINKS} more`),
  );
}

export const deliveryTable = (deliveries) =>
  table(
    [
      { title: "Time", cell: ({ ts }) => h("span.when", wall(ts)) },
      { title: "Status", cell: ({ status }) => badge(status) },
      { title: "Channel", cell: ({ channel }) => channel },
      { title: "Message", cell: ({ purpose }) => purpose },
      { title: "About", cell: about },
      { title: "Attempt", cell: ({ attempt }) => attempt, number: true, minor: true },
      {
        title: "Error",
        cell: ({ error, retry_at }) => h("div", error, retry_at && h(".muted", `Next attempt ${clock(retry_at)}`)),
      },
    ],
    deliveries,
  );

export async function showDeliveries(context, body) {
  const [rows, { query }] = [card(null), context];
  const nothing = () =>
    query.channel || query.status
      ? empty("No delivery matches.", "A channel's name must match whole.")
      : empty("Nothing has been sent yet.", "Add a [channels.NAME] section, and name it in a baseline's notify or in a route.");
  const list = pagedList(context, {
    path: "deliveries",
    limit: 100,
    query: () => ({ channel: query.channel, status: query.status }),
    show: (items) => fill(rows, items.length ? deliveryTable(items) : nothing()),
  });
  fill(
    body,
    h(".filters", list.text("Channel", "channel"), list.choice("Status", "status", anyOf(STATUSES))),
    list.errors,
    rows,
    list.pager,
  );
  await list.start();
}
