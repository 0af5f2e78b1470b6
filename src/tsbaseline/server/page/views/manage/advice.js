// Beside the form: the next deadlines, and a commit time that history bears out.

import { get } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { problem, select, table } from "../../lib/parts.js";
import { ago, clock, dateTime, zone } from "../../lib/times.js";

export function nextDeadlines({ problems, deadlines, notes }) {
  if (problems.length) return h("p.muted", "They show once the definition is whole.");
  const columns = [
    { title: `Due (${zone()})`, cell: ({ due_at }) => dateTime(due_at) },
    { title: "Warning line", cell: ({ warn_at, due_at }) => (warn_at && warn_at !== due_at ? clock(warn_at, due_at) : "–") },
    { title: "From now", cell: ({ due_at }) => ago(due_at) },
  ];
  const none = h("p.muted", "None is planned: each run brings its own.");
  return [deadlines.length ? table(columns, deadlines) : none, notes.map((note) => h(".notice.warn", note))];
}

/** `take(values)` gets the definition with a suggestion's keys. */
export function suggester(values, take, signal) {
  const found = h(".stack", { role: "status" });
  const share = select(
    [
      ["0.9", "90% on time"],
      ["0.95", "95% on time"],
      ["0.99", "99% on time"],
    ],
    { "aria-label": "Share on time", value: "0.95" },
  );
  function offer({ task, keys, runs, met, supported, comments }) {
    const use = () => {
      const { commit, within, commit_day, commit_calendar, ...kept } = values();
      take({ ...kept, ...keys });
      fill(found);
    };
    return h(
      ".offer",
      h(
        "div",
        h("strong", keys.commit ? `Commit by ${keys.commit}` : `Within ${keys.within}`),
        h("p.muted", `${task} met that in ${met} of ${runs} runs.`),
      ),
      h("button", { type: "button", onclick: use }, "Use it"),
      h(
        "small.muted",
        "It sets ",
        Object.entries(keys)
          .map((pair) => pair.join(" = "))
          .join(", "),
        ".",
      ),
      !supported && h("small.toned.warn", `▲ ${comments.join(" ")}`),
    );
  }
  async function onclick() {
    const task = [values().tasks ?? []].flat().slice(0, 10);
    if (!task.length) return fill(found, h("p.muted", "Name a task first."));
    fill(found, h("p.muted", "Reading its past runs…"));
    fill(found, await get("suggestions", { task, on_time: share.value }, signal).then((all) => all.map(offer), problem));
  }
  return [h(".row", h("button", { type: "button", onclick }, "Suggest a commit time"), share), found];
}
