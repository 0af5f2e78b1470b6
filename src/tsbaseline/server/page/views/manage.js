// Baselines, cut-offs and analyses as the configuration file has them, and the history of their changes.

import { get, mayChange, session } from "../lib/api.js";
import { fill, h, load } from "../lib/dom.js";
import { link } from "../lib/links.js";
import { card, empty, heading, tabs } from "../lib/parts.js";
import { showDefinition } from "./manage/definition.js";
import { showHistory } from "./manage/history.js";
import { KINDS } from "./manage/kinds.js";
import { showList } from "./manage/list.js";

export default async function manage(context) {
  const {
    root,
    parts: [kind = "baselines", name],
    query,
    signal,
  } = context;
  const [config] = await Promise.all([get("config", {}, signal), load("views/manage.css"), load("lib/forms.css")]);
  root.classList.add("manage");
  const whyNot = mayChange()
    ? config.why_not
    : `the token “${session.caller.name}” may only read; sign in with an admin token to make changes`;
  const shared = {
    kind,
    config,
    mayEdit: !whyNot,
    notice: whyNot && h(".notice.plain", h("strong", "Read only: "), `${whyNot}.`),
  };
  if (KINDS.has(kind) && (name !== undefined || (query.new && !whyNot))) return showDefinition(context, shared, name);

  const current = KINDS.get(kind)?.title ?? (kind === "history" ? "History" : null);
  const about = `Changes are checked, written to ${config.file ?? "the configuration file"} and applied at once.`;
  const create =
    KINDS.has(kind) &&
    !whyNot &&
    h("a.button.primary", { href: link(["manage", kind], { new: 1 }) }, `New ${KINDS.get(kind).noun}`);
  const sections = [...KINDS].map(([key, { title }]) => [title, link(["manage", key])]);
  const body = h(".stack");
  context.title(`Manage ${current?.toLowerCase() ?? ""}`);
  fill(
    root,
    heading("Manage", about, create),
    shared.notice,
    tabs([...sections, ["History", link(["manage", "history"])]], current),
    body,
  );
  if (!current) return fill(body, card(null, empty("There is nothing of this kind to manage.", "Choose one of the tabs above.")));
  await (kind === "history" ? showHistory(context, body) : showList(context, shared, body));
}
