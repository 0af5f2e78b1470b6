// The tab of silences.

import { get, mayChange, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { whenChanged } from "../../lib/paging.js";
import { ask, badge, card, empty, table, toast } from "../../lib/parts.js";
import { clock, millis, now } from "../../lib/times.js";
import { newSilence, reason } from "./actions.js";

const MOST_ENDED = 200;

function stateOf({ starts_at, ends_at }) {
  if (millis(ends_at) <= now()) return "ended";
  // The two clocks are a moment apart.
  return millis(starts_at) > now() + 5000 ? "planned" : "active";
}

const patterns = (silence) =>
  h(
    "div",
    ["source", "kind", "task", "channel"].map((key) => silence[key] && h("div", h("span.muted", `${key} `), silence[key])),
  );

function end(silence) {
  const about = h("p.muted", "What it held back and is still open will be sent.");
  return ask("End this silence", [patterns(silence), about, reason()], "End it", async ({ why }) => {
    await request("DELETE", `silences/${encodeURIComponent(silence.id)}`, { query: { why } });
    toast("The silence has ended.");
  });
}

export async function showSilences(context, body) {
  const rows = card(null);
  const button = (text, key, dialog) =>
    h("button", { "data-key": key, onclick: async () => (await dialog()) && refresh() }, text);
  const columns = [
    { title: "State", cell: ({ state }) => badge(state === "active" ? "running" : state, state) },
    { title: "Holds back", cell: patterns },
    { title: "From", cell: ({ starts_at }) => h("span.when", clock(starts_at)) },
    { title: "Until", cell: ({ ends_at }) => h("span.when", clock(ends_at)) },
    { title: "By", cell: ({ who }) => who },
    { title: "Reason", cell: ({ why }) => why },
    ...(mayChange()
      ? [{ title: "", number: true, cell: (each) => each.state !== "ended" && button("End", each.id, () => end(each)) }]
      : []),
  ];
  const nothing = empty("Nothing is silenced.", "A silence holds back messages for a while, such as during maintenance.");
  const show = whenChanged((silences) => fill(rows, silences.length ? table(columns, silences) : nothing));

  async function refresh() {
    const found = await get("silences", { ended: Boolean(context.query.ended) }, context.signal);
    const all = found.reverse().map((silence) => ({ ...silence, state: stateOf(silence) }));
    show([...all.filter(({ state }) => state !== "ended"), ...all.filter(({ state }) => state === "ended").slice(0, MOST_ENDED)]);
  }

  const onchange = ({ target }) => (context.setQuery({ ended: target.checked }), refresh());
  const ended = h("input", { type: "checkbox", checked: Boolean(context.query.ended), onchange });
  fill(
    body,
    h(".heading", h("label.row", ended, "Also those that have ended"), mayChange() && button("New silence", "new", newSilence)),
    rows,
  );
  await context.every(5000, refresh);
}
