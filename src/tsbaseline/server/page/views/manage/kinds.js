// What differs between baselines, cut-offs and analyses, apart from their keys.

import { h } from "../../lib/dom.js";
import { ask } from "../../lib/parts.js";
import { request } from "../../lib/api.js";

const listed = (...values) => values.flat().filter(Boolean).join(", ");
const slots = (commit) => (typeof commit === "object" ? `${Object.keys(commit).length} slots a day` : `by ${commit}`);

export const KINDS = new Map(
  Object.entries({
    baselines: {
      title: "Baselines",
      noun: "baseline",
      purpose:
        "A baseline promises that some tasks finish by a time, and warns as soon as the work above them puts that at risk.",
      hasOwner: true,
      columns: [
        ["Guarantees", (each) => listed(each.tasks, each.datasets)],
        [
          "Commitment",
          (each) =>
            listed(
              each.commit ? slots(each.commit) : each.within && `within ${each.within}`,
              each.commit_day === "next" && "next day",
              each.margin && `margin ${each.margin}`,
            ),
        ],
      ],
      drops: "Its open instances are no longer watched, their open alerts recover, and no new ones are planned.",
      keeps: "Its past outcomes and events, and the runs of its tasks.",
    },
    cutoffs: {
      title: "Cut-offs",
      noun: "cut-off",
      purpose: "A cut-off checks that something has arrived by a time, or has gone through a flow quickly enough.",
      hasOwner: true,
      columns: [
        ["Watches", (each) => each.task ?? [each.flow ?? []].flat().join(" → ")],
        [
          "Due",
          (each) =>
            listed(
              each.time ? `by ${each.time}` : (each.cron ?? (each.max_duration && `within ${each.max_duration}`)),
              each.calendar,
            ),
        ],
      ],
      drops: "What is not due yet is withdrawn, its open alerts recover, and later arrivals are not checked.",
      keeps: "Its past outcomes and events, and the runs of its tasks.",
    },
    analyses: {
      title: "Analyses",
      noun: "analysis",
      purpose: "An analysis runs your SQL over each window of a table, stores the results and can raise events.",
      columns: [
        ["Source", (each) => each.source ?? "built in"],
        ["Trigger", ({ trigger }) => listed(trigger?.kind, trigger?.every && `every ${trigger.every}`, trigger?.cron)],
      ],
      drops:
        "It computes no more results, and its open events recover. If the section adjusts a built-in analysis, that returns to its defaults.",
      keeps: "The results so far. No other analysis may write to their table.",
    },
  }),
);

export const route = (kind, name) => `config/${kind}/${encodeURIComponent(name)}`;

/** Resolves to whether it was deleted. */
export function askToDelete(kind, name, version) {
  const { noun, drops, keeps } = KINDS.get(kind);
  const content = h(
    ".stack.manage",
    h("p", "This removes ", h("strong", name), " from the configuration file, with the comments inside its section."),
    h("p", h("strong", "What ends: "), drops),
    h("p", h("strong", "What stays: "), keeps, " Its keys stay in the history."),
    h("p.muted", "To pause it instead, disable it."),
  );
  const advise = (error) =>
    Promise.reject(error.status === 409 ? `${error.message}. Load this page anew and look it over first.` : error);
  return ask(`Delete this ${noun}?`, content, "Delete", () =>
    request("DELETE", route(kind, name), { query: { version } }).catch(advise),
  );
}
