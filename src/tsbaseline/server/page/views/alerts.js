// The alert centre: `#/events`, `#/events/ID`, and `?tab=silences` and `?tab=deliveries`.

import { fill, h, load } from "../lib/dom.js";
import { link } from "../lib/links.js";
import { heading, tabs } from "../lib/parts.js";
import { showDeliveries } from "./alerts/deliveries.js";
import { showEvent } from "./alerts/event.js";
import { showEvents } from "./alerts/events.js";
import { showSilences } from "./alerts/silences.js";

const TABS = [
  { label: "Events", show: showEvents },
  { label: "Silences", tab: "silences", show: showSilences },
  { label: "Delivery log", tab: "deliveries", show: showDeliveries },
];

export default async function (context) {
  await load("views/alerts.css");
  context.root.classList.add("alerts");
  if (context.parts.length) return showEvent(context, context.parts.join("/"));
  const chosen = TABS.find(({ tab }) => tab === context.query.tab) ?? TABS[0];
  const [body, links] = [h(".stack"), TABS.map(({ label, tab }) => [label, link(["events"], { tab })])];
  context.title(chosen.label);
  fill(
    context.root,
    heading("Alerts", "What has happened, who was told, and what is held back."),
    tabs(links, chosen.label),
    body,
  );
  await chosen.show(context, body);
}
