// What events are called, and where they lead.

import { h } from "../../lib/dom.js";
import { instanceLink, link } from "../../lib/links.js";

export const SEVERITIES = ["critical", "major", "minor", "warning", "info"];
const OF_BASELINES = [
  ...["baseline_warning", "warn_time_missed", "baseline_breached", "commit_time_missed", "breach_worsened"],
  ...["back_on_track", "failure", "slowdown"],
];
const OF_CUTOFFS = ["cutoff_warning", "cutoff_missed", "cutoff_overflow"];
const OF_ANALYSES = ["analysis", "escalation"];
export const KINDS = [...OF_BASELINES, ...OF_CUTOFFS, ...OF_ANALYSES, "config_error"];

export const inWords = (word) => word.replaceAll("_", " ");
export const anyOf = (words) => [["", "Any"], ...words.map((word) => [word, inWords(word)])];
export const isOfBaseline = (event) => OF_BASELINES.includes(event.kind);
export const isOfAnalysis = (event) => OF_ANALYSES.includes(event.kind);
export const isWaiting = (event) => event.state === "new" && !event.acknowledged_at;
export const eventLink = (id) => link(["events", id]);

export function sourceLink(event) {
  if (isOfBaseline(event)) return instanceLink(event.source, event.business_time);
  if (OF_CUTOFFS.includes(event.kind)) return link(["cutoffs", event.source]);
  return isOfAnalysis(event) ? link(["analyses", event.source]) : null;
}

export const sourceOf = (event) => h("a", { href: sourceLink(event) }, event.source);
