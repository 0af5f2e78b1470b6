// One instance of a baseline: what will be late and why, and below that everything needed to check it.

import { get } from "../lib/api.js";
import { fill, h, load } from "../lib/dom.js";
import { empty } from "../lib/parts.js";

export default async function instance(context) {
  const { root, parts, query, signal } = context;
  const [baseline, businessTime] = parts;
  if (!baseline) return fill(root, empty("No baseline is named.", h("a", { href: "#/" }, "Choose one in the overview")));
  context.title(baseline);

  async function ask(business_time) {
    const tasks = query.show === "all" || Boolean(query.q);
    const found = await get("instance", { baseline, business_time, at: query.at, task: query.task, tasks }, signal);
    return { ...found, holdsAll: tasks || found.whole };
  }

  // The service works out the answer while the rest of the view loads.
  const loading = [ask(businessTime), import("./instance/assembly.js"), load("views/instance.css")];
  const [first, assembly] = await Promise.all(loading);
  await assembly.showInstance(context, ask, first);
}
