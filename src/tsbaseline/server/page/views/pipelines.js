// `#/pipelines` lists them, `#/pipelines/NAME` designs one, and `#/pipelines/NAME?new=STARTER` one that is not saved yet.

import { load } from "../lib/dom.js";

export default async function (context) {
  const [view] = await Promise.all([
    context.parts.length ? import("./pipelines/designer.js") : import("./pipelines/list.js"),
    load("views/pipelines.css"),
  ]);
  context.root.classList.add("pipelines");
  await view.default(context);
}
