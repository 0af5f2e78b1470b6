// The counts and the controls that narrow the overview. Their state is the URL's query.

import { session } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { select, tone } from "../../lib/parts.js";
import { redraw } from "./refreshing.js";

const TYPING_MS = 120;
const GROUPS = [
  ["breached", "Breached or missed"],
  ["warning", "Warning"],
  ["unknown", "Unknown"],
  ["safe", "Safe"],
  ["off", "Off"],
];
const TYPES = [
  ["baseline", "Baselines"],
  ["daily", "Baselines: daily"],
  ["intraday", "Baselines: within the day"],
  ["on_run", "Baselines: on run"],
  ["cutoff", "Cut-offs"],
  ["planned", "Cut-offs: planned"],
  ["duration", "Cut-offs: duration"],
];
export const NO_FILTERS = { search: "", owner: "", mine: "", priority: "", type: "", status: "", enabled: "" };

/** The filters as the API takes them. */
export function asked({ search, owner, mine, priority, type, status, enabled }) {
  return { search, owner: mine ? session.caller.name : owner, priority, type, status, enabled };
}

export function countTiles(counts, query, change) {
  return GROUPS.map(([group, label]) =>
    h(
      `button.tile.${counts[group] ? tone(group).name : "plain"}`,
      {
        "aria-pressed": String(query.status === group),
        "data-key": group,
        "data-group": group,
        onclick: () => change({ status: query.status === group ? "" : group }),
      },
      h("span.shape", { "aria-hidden": "true" }, tone(group).shape),
      h("span.count", counts[group].toLocaleString("en")),
      h("span.label", label),
    ),
  );
}

/** An element with `.show(answer)`. */
export function filterBar(query, change) {
  let typing;
  const oninput = () => (clearTimeout(typing), (typing = setTimeout(() => change({ search: search.value }), TYPING_MS)));
  const search = h("input", {
    type: "search",
    placeholder: "Search by name",
    "aria-label": "Search by name",
    value: query.search ?? "",
    oninput,
  });
  const controls = h(".controls");

  function choice(key, label, options, also = {}) {
    const value = query[key] ?? "";
    const known = !value || options.some((each) => String([each].flat()[0]) === value);
    const onchange = ({ target }) => change({ [key]: target.value, ...also });
    return select([["", `Any ${label.toLowerCase()}`], ...options, ...(known ? [] : [value])], {
      value,
      "aria-label": label,
      "data-key": key,
      onchange,
    });
  }

  function show({ owners, priorities }) {
    redraw(controls, [owners, priorities, query], () => [
      h(
        "button",
        {
          "aria-pressed": String(Boolean(query.mine)),
          title: `Owned by ${session.caller.name}`,
          "data-key": "mine",
          onclick: () => change({ mine: query.mine ? "" : "1", owner: "" }),
        },
        "Mine",
      ),
      choice("owner", "Owner", owners, { mine: "" }),
      choice(
        "priority",
        "Priority",
        priorities.map((each) => [each, `Priority ${each}`]),
      ),
      choice("type", "Type", TYPES),
      choice("status", "Status", GROUPS),
      choice("enabled", "State", [
        ["true", "Enabled"],
        ["false", "Disabled"],
      ]),
      Object.keys(NO_FILTERS).some((key) => query[key]) && h("button.quiet", { "data-key": "clear", onclick: clear }, "Clear"),
    ]);
  }

  function clear() {
    search.value = "";
    search.focus();
    change(NO_FILTERS);
  }
  return Object.assign(h(".filters", { role: "search" }, search, controls), { show, clear });
}
