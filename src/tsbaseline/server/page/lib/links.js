// Every view has a URL: `#/baselines/NAME/BUSINESS_TIME?at=...`.

import { queryText } from "./api.js";

/** `link(["tasks", name], { days: 30 })` */
export const link = (parts, query) =>
  `#/${parts.filter((part) => part != null).map((part) => encodeURIComponent(part).replaceAll("%3A", ":")).join("/")}${queryText(query)}`;

export const instanceLink = (baseline, businessTime, query) => link(["baselines", baseline, businessTime], query);
export const taskLink = (task) => link(["tasks", task]);

/** For addresses that come from data, such as a run's log. */
export const safeUrl = (text) => (/^https?:\/\//i.test(text ?? "") ? text : null);

export function place() {
  const [path, ...rest] = location.hash.replace(/^#\/?/, "").split("?");
  const decoded = (part) => {
    try {
      return decodeURIComponent(part);
    } catch {
      return part;
    }
  };
  return { parts: path.split("/").filter(Boolean).map(decoded), query: Object.fromEntries(new URLSearchParams(rest.join("?"))) };
}
