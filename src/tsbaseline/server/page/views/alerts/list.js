// Events as a list, in which those with one cause are a group.

import { mayChange } from "../../lib/api.js";
import { fill, h, load } from "../../lib/dom.js";
import { taskLink } from "../../lib/links.js";
import { badge } from "../../lib/parts.js";
import { counted } from "../../lib/results.js";
import { clock, millis } from "../../lib/times.js";
import { acknowledge, silence } from "./actions.js";
import { SEVERITIES, eventLink, inWords, isOfAnalysis, isOfBaseline, isWaiting, sourceOf } from "./words.js";

const SAME_CAUSE_MS = 3_600_000;

/** Events of several baselines belong together if they blame one task, are in one state, and lie within an hour of each other. */
function grouped(events) {
  const [groups, open] = [[], new Map()];
  for (const event of events) {
    const isBlaming = isOfBaseline(event) && event.task && event.kind !== "back_on_track";
    const cause = isBlaming ? `${event.state} ${event.task}` : event.id;
    const group = open.get(cause);
    if (group && millis(group.at(-1).ts) - millis(event.ts) <= SAME_CAUSE_MS) group.push(event);
    else groups.push(open.set(cause, [event]).get(cause));
  }
  return groups.flatMap((group) => (sourcesIn(group).length > 1 ? [group] : group.map((event) => [event])));
}

const sourcesIn = (events) => [...new Set(events.map(({ source }) => source))];

export function stateOf(events) {
  const [{ ts, state, recovered_at, acknowledged_by, acknowledged_why }] = events;
  const acknowledged = events.filter((event) => event.acknowledged_at).length;
  const who = events.length > 1 ? `${acknowledged} of ${events.length} acknowledged` : `Acknowledged by ${acknowledged_by}`;
  return [
    state === "new"
      ? h("span.toned.warn", "● Open")
      : h("span.muted", "✓ Recovered ", events.length === 1 && recovered_at && clock(recovered_at, ts)),
    acknowledged > 0 && h(".muted", who, events.length === 1 && acknowledged_why && `: ${acknowledged_why}`),
  ];
}

/** An element with `show(events)`. The selection and the open groups outlast that. `onChanged` follows an action. */
export function eventList(onChanged) {
  load("views/alerts.css");
  const [bar, rows] = [h(".row.bulk"), h(".event-list", { class: mayChange() && "changeable" })];
  const [selected, opened] = [new Set(), new Set()];
  let events = [];

  function box(some, key, label) {
    if (!mayChange()) return h("span");
    const count = some.filter(({ id }) => selected.has(id)).length;
    const onchange = ({ target }) => (some.forEach(({ id }) => selected[target.checked ? "add" : "delete"](id)), draw());
    const input = h("input", {
      type: "checkbox",
      checked: count === some.length,
      "aria-label": label,
      "data-key": `box ${key}`,
      onchange,
    });
    return Object.assign(input, { indeterminate: count > 0 && count < some.length });
  }

  function actions(some, key, suffix = "") {
    const waiting = some.filter(isWaiting);
    async function act(dialog, these) {
      if (!(await dialog(these))) return;
      some.forEach(({ id }) => selected.delete(id));
      draw();
      await onChanged();
    }
    const button = (text, dialog, these) =>
      h("button", { "data-key": `${text} ${key}`, onclick: () => act(dialog, these) }, text + suffix);
    return mayChange() && [waiting.length > 0 && button("Acknowledge", acknowledge, waiting), button("Silence", silence, some)];
  }

  function line(some, key, label, title, about) {
    const severity = SEVERITIES.find((word) => some.some((event) => event.severity === word)) ?? "info";
    return h(
      some[0].state === "new" ? ".event" : ".event.over",
      box(some, key, `Select ${label}`),
      h("div", badge(severity)),
      h(".what", title, h(".about.muted", clock(some[0].ts), " · ", about)),
      h(".state", stateOf(some)),
      h(".row.actions", actions(some, key)),
    );
  }

  function single(event) {
    const task = event.task && !isOfAnalysis(event) && [" · task ", h("a", { href: taskLink(event.task) }, event.task)];
    const about = [sourceOf(event), ` · ${inWords(event.kind)}`, task, !event.alert && " · not an alert"];
    const text = event.message || inWords(event.kind);
    return line([event], event.id, text, h("a", { href: eventLink(event.id) }, text), about);
  }

  function group(members) {
    const [{ task, state }, key, sources] = [members[0], `group ${members.at(-1).id}`, sourcesIn(members)];
    const isOpen = opened.has(key);
    const text = `${task} ${state === "new" ? "threatens" : "threatened"} ${counted(sources.length, "baseline")}`;
    const onclick = () => (opened[isOpen ? "delete" : "add"](key), draw());
    const toggle = h("button", { "aria-expanded": String(isOpen), "data-key": key, onclick }, isOpen ? "▾ " : "▸ ", text);
    const about = [counted(members.length, "event"), " · ", sources.slice(0, 4).join(", "), sources.length > 4 && ", …"];
    return [line(members, key, text, toggle, about), isOpen && h(".members", members.map(single))];
  }

  function draw() {
    const chosen = events.filter(({ id }) => selected.has(id));
    bar.hidden = !mayChange() || !events.length;
    const count = h("span.muted", { role: "status" }, chosen.length ? `${chosen.length} selected` : "Select all");
    fill(bar, box(events, "all", "Select all on this page"), count, chosen.length > 0 && actions(chosen, "all", " selected"));
    fill(
      rows,
      grouped(events).map((members) => (members.length > 1 ? group(members) : single(members[0]))),
    );
  }

  return Object.assign(h(".alerts", bar, rows), { show: (next) => ((events = next), draw()) });
}
