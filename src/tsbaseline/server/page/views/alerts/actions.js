// The dialogs that acknowledge and silence. Each resolves to whether it was done.

import { post } from "../../lib/api.js";
import { h } from "../../lib/dom.js";
import { ask, field, select, toast } from "../../lib/parts.js";
import { counted } from "../../lib/results.js";
import { KINDS, anyOf, inWords, isOfAnalysis } from "./words.js";

const LENGTHS = [
  ["30m", "30 minutes"],
  ["1h", "1 hour"],
  ["4h", "4 hours"],
  ["12h", "12 hours"],
  ["1d", "1 day"],
  ["7d", "7 days"],
  ["30d", "30 days"],
];
const MOST_NAMED = 6;

export const reason = () =>
  field("Reason", h("input", { name: "why", maxlength: 4000, autocomplete: "off" }), "Kept with your name.");
const length = () => field("For", select(LENGTHS, { name: "duration", value: "1h" }));
const STILL_STORED = "Events are still stored. What is still open when the silence ends is sent then.";

export function acknowledge(events) {
  const about = h("p.muted", "This stops reminders and escalation, until the trouble gets worse.");
  return ask(`Acknowledge ${counted(events.length, "event")}`, [about, reason()], "Acknowledge", async ({ why }) => {
    await post("events/ack", { ids: events.map(({ id }) => id), why: why || null });
    toast(`Acknowledged ${counted(events.length, "event")}.`);
  });
}

// As a pattern, a name that starts with ! would match nothing.
const pattern = (name) => name.replace(/^!/, "*!");
const distinct = (values) => [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];

export function silence(events) {
  const named = (names) =>
    names.slice(0, MOST_NAMED).join(", ") + (names.length > MOST_NAMED ? ` and ${names.length - MOST_NAMED} more` : "");
  const [sources, kinds, tasks] = ["source", "kind", "task"].map((key) => distinct(events.map((event) => event[key])));
  const scopes = [
    [
      `Only ${named(kinds.map(inWords))} of ${named(sources)}`,
      distinct(events.map(({ source, kind }) => ({ source: pattern(source), kind }))),
    ],
    [`Everything of ${named(sources)}`, sources.map((source) => ({ source: pattern(source) }))],
  ];
  if (tasks.every(Boolean) && !events.some(isOfAnalysis)) {
    scopes.push([`Everything that is caused by ${named(tasks)}`, tasks.map((task) => ({ task: pattern(task) }))]);
  }
  const radio = (at) => h("input", { type: "radio", name: "scope", value: at, checked: at === 0 });
  const choices = scopes.map(([label], at) => h("label.scope", radio(at), label));
  const content = [
    h(".field", { role: "radiogroup", "aria-label": "What to silence" }, choices),
    length(),
    reason(),
    h("p.muted", STILL_STORED),
  ];
  return ask(`Silence ${counted(events.length, "event")}`, content, "Silence", async ({ scope, duration, why }) => {
    // Each is struck off once made, so that trying again after a failure makes none twice.
    for (const left = scopes[scope][1]; left.length; left.shift())
      await post("silences", { ...left[0], duration, why: why || null });
    toast(`Silenced for ${duration}.`);
  });
}

export function newSilence() {
  const text = (label, name) => field(label, h("input", { name, placeholder: "Any" }));
  const content = [
    h("p.muted", `It holds back what matches every field that you fill in; * is any text. ${STILL_STORED}`),
    text("Baseline, cut-off or analysis", "source"),
    field("Kind", select(anyOf(KINDS), { name: "kind" })),
    text("Task", "task"),
    text("Channel", "channel"),
    length(),
    reason(),
  ];
  return ask("New silence", content, "Silence", async (values) => {
    await post("silences", Object.fromEntries(Object.entries(values).filter(([, value]) => value)));
    toast(`Silenced for ${values.duration}.`);
  });
}
