// Joins the parts of the view, and keeps them and the URL up to date.

import { get, mayChange } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { instanceLink } from "../../lib/links.js";
import { badge, heading, problem } from "../../lib/parts.js";
import { businessTime, millis, now, zone } from "../../lib/times.js";
import { driftChart } from "./drift.js";
import { eventsCard, extend } from "./events.js";
import { ganttChart } from "./gantt.js";
import { graphCard } from "./graph.js";
import { latenessCard } from "./lateness.js";
import { timeSlider } from "./slider.js";
import { taskCard } from "./task.js";
import { verdict } from "./verdict.js";

const REFRESH_MS = 5000;

/** `ask(businessTime)` gives the instance as the URL has it, and `first` is its first answer. */
export async function showInstance({ root, parts: [baseline, asked], query, signal, every }, ask, first) {
  let shown, history, latest;

  /** Changes the URL's state, and shows it. A moment or a task belongs to one instance, so the URL then names that. */
  async function change(changes, isKnown = false) {
    Object.assign(query, changes);
    asked ??= shown.business_time;
    if (!signal.aborted) window.history.replaceState(null, "", instanceLink(baseline, asked, query));
    if (isKnown) return paint();
    root.setAttribute("aria-busy", "true");
    await refresh().catch((error) => signal.aborted || fill(errors, problem(error)));
    root.removeAttribute("aria-busy");
  }

  const view = { baseline, query, signal, change, refresh: () => change({}), holdsAll: () => shown.holdsAll };
  const [top, errors, cause, lateness, events] = [h("div"), h(".errors"), h(".stack"), h(".slot"), h(".slot")];
  const [slider, gantt, task, graph, drift] = [timeSlider, ganttChart, taskCard, graphCard, driftChart].map((make) => make(view));

  function paint() {
    const byId = new Map(shown.tasks.map((each) => [each.id, each]));
    const data = { ...shown, byId, path: shown.critical_path.map((id) => byId.get(id)), isPast: Boolean(query.at) };
    data.selected = byId.get(shown.focus ?? shown.blocker ?? shown.cause ?? shown.critical_path.at(-1));
    fill(top, header(data, view));
    fill(cause, verdict(data));
    fill(lateness, latenessCard(data));
    fill(events, history && eventsCard(data, history, view));
    for (const part of [slider, gantt, task, graph, drift]) part.show(data, history);
  }

  async function refresh(isUnasked = false) {
    const mine = (latest = Symbol());
    const found = shown ? await ask(asked) : first;
    if (mine !== latest || (isUnasked && isReading())) return;
    if (found.business_time !== shown?.business_time) history = null;
    shown = found;
    fill(errors);
    if (!top.isConnected) {
      root.classList.add("instance");
      const lower = h(".columns", drift.element, task.element);
      fill(root, top, errors, cause, slider.element, gantt.element, lateness, lower, task.effects, graph.element, events);
    }
    // The cause does not wait for the history.
    if (!history) paint();
    const said = await get("instance/history", { baseline, business_time: found.business_time }, signal);
    if (found.business_time !== shown.business_time) return;
    history = said;
    paint();
  }

  const isReading = () => !getSelection().isCollapsed && root.contains(getSelection().anchorNode);
  const isBusy = () => query.at || root.hasAttribute("aria-busy") || slider.isHeld();
  await every(REFRESH_MS, () => (shown && isBusy() ? null : refresh(Boolean(shown))));
}

function header(data, view) {
  const step = (time, label) =>
    time
      ? h("a.button", { href: instanceLink(data.baseline, time), "data-key": label }, label)
      : h("button", { disabled: true }, label);
  const isOpen = !data.isPast && !data.finished_at && data.status !== "other" && millis(data.closes_at) > now();
  const ofZone = data.business_timezone === zone() ? "" : ` (${data.business_timezone})`;
  const about = [`For ${businessTime(data.business_time, data.business_timezone)}${ofZone}`, data.owner, data.description];
  return heading(
    [data.baseline, " ", badge(data.status)],
    [...about, `times in ${zone()}`].filter(Boolean).join(" · "),
    step(data.previous, "‹ Previous"),
    step(data.next, "Next ›"),
    isOpen && mayChange() && h("button", { "data-key": "extend", onclick: () => extend(data, view) }, "Extend deadline"),
  );
}
