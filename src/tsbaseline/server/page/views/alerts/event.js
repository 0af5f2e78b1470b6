// One event, where a message's link leads.

import { get, mayChange } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { instanceLink, link, taskLink } from "../../lib/links.js";
import { whenChanged } from "../../lib/paging.js";
import { badge, card, empty, heading } from "../../lib/parts.js";
import { dateTime, wall, zone } from "../../lib/times.js";
import { acknowledge, silence } from "./actions.js";
import { deliveryTable } from "./deliveries.js";
import { stateOf } from "./list.js";
import { inWords, isOfAnalysis, isOfBaseline, isWaiting, sourceLink, sourceOf } from "./words.js";

function facts(event) {
  const pairs = [
    ["State", stateOf([event])],
    ["Raised", `${wall(event.ts)} ${zone()}`],
    ["Acknowledged", event.acknowledged_at && dateTime(event.acknowledged_at)],
    ["Source", sourceOf(event)],
    ["Business time", event.business_time && dateTime(event.business_time)],
    isOfAnalysis(event) ? ["Task", event.task] : ["Caused by", event.task && h("a", { href: taskLink(event.task) }, event.task)],
    ["Notifies", JSON.parse(event.recipients ?? "[]").join(", ")],
    ["Result", event.attributes && h("code", event.attributes)],
    ["Id", h("code", event.id)],
  ];
  return h(
    "dl.facts",
    pairs.filter(([, value]) => value).map(([label, value]) => [h("dt", label), h("dd", value)]),
  );
}

function notSent(event) {
  if (!event.alert) return empty("This event is not an alert.", "It is recorded, and nobody is told of it.");
  return empty(
    "Nothing has been sent.",
    "Events of history are not sent. For new ones, check that a channel is set up and named in notify or a route.",
  );
}

export async function showEvent(context, id) {
  const show = whenChanged(([event, deliveries]) => {
    const title = `${event.source}: ${inWords(event.kind)}`;
    const button = (text, dialog) =>
      h("button", { "data-key": text, onclick: async () => (await dialog([event])) && refresh() }, text);
    const open =
      sourceLink(event) &&
      h("a.button.primary", { href: sourceLink(event) }, isOfBaseline(event) ? "See the instance" : "See its source");
    const then =
      isOfBaseline(event) &&
      h("a.button", { href: instanceLink(event.source, event.business_time, { at: event.ts }) }, "As it stood then");
    const changes = mayChange() && [isWaiting(event) && button("Acknowledge", acknowledge), button("Silence", silence)];
    context.title(title);
    fill(
      context.root,
      h("a", { href: link(["events"]) }, "← All events"),
      heading(title, null, changes, then, open),
      card(
        null,
        h("div", badge(event.severity)),
        h("p", { style: "font-size: 1.1rem; overflow-wrap: anywhere" }, event.message),
        facts(event),
      ),
      card("Deliveries", deliveries.items.length ? deliveryTable(deliveries.items) : notSent(event)),
    );
  });
  const asking = () => [
    get(`events/${encodeURIComponent(id)}`, {}, context.signal),
    get("deliveries", { event: id }, context.signal),
  ];
  const refresh = async () => show(await Promise.all(asking()));
  try {
    await context.every(5000, refresh);
  } catch (error) {
    if (error.status !== 404) throw error;
    const all = h("a", { href: link(["events"]) }, "See all events");
    fill(context.root, empty("There is no such event.", "A late row may have withdrawn it, or it has expired. ", all));
  }
}
