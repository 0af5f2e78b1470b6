// One pipeline on a canvas, beside its text.

import { get, mayChange, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { editor } from "../../lib/editor.js";
import { link, place } from "../../lib/links.js";
import { ask, badge, card, empty, heading, problem, toast } from "../../lib/parts.js";
import { canvas, faultText } from "./canvas.js";
import { Draft } from "./draft.js";
import { inspector } from "./inspector.js";
import { count } from "./list.js";
import { schemaEditor } from "./schemas.js";
import { STARTERS } from "./starters.js";

const STATE_EVERY_MS = 3000;
const ROLES = { source: "Sources", step: "Steps", sink: "Sinks" };
const LEAVE = "This pipeline has changes that are not saved. Leave and lose them?";
// Unsaved work, while the view is shown anew for another theme or zone.
let kept = null;

const route = (name) => `config/pipelines/${encodeURIComponent(name)}`;

/** Null if there is no such pipeline. */
async function opened(name, starter, config, mayEdit, signal) {
  if (!Object.hasOwn(config.sections.pipelines, name)) {
    if (!mayEdit || !Object.hasOwn(STARTERS, starter)) return null;
    const header = `[pipelines.${/^[\w-]+$/.test(name) ? name : JSON.stringify(name)}]`;
    return new Draft(name, `${header}\n${STARTERS[starter].body}`, null, config.version);
  }
  const { toml, values, version } = await get(route(name), {}, signal);
  const draft = new Draft(name, toml, toml, version);
  if (!mayEdit) draft.design = { ...(await get("pipelines/design", { pipeline: name }, signal)), values };
  return draft;
}

function askBeforeLeaving(work, signal) {
  const isAtRisk = () => work.draft.isChanged && !work.isDeleted;
  addEventListener("beforeunload", (event) => isAtRisk() && event.preventDefault(), { signal });
  signal.addEventListener("abort", () => {
    const [section, name] = place().parts;
    const stays = section === "pipelines" && name === work.draft.name;
    kept = isAtRisk() && (stays || !confirm(LEAVE)) ? work : null;
    // The view to show is read from the address after this.
    if (kept && !stays) history.pushState(null, "", work.address());
  });
}

function palette(modules, edit) {
  const adding = ({ type, role, summary }) => {
    const onclick = () => edit([{ do: "add", type }]);
    return h(`button.${role}`, { title: summary, "aria-label": `Add ${type} ${role}`, onclick }, `+ ${type}`);
  };
  const group = ([role, title]) => h(".row", h("span.label", title), modules.filter((each) => each.role === role).map(adding));
  const broken = modules.filter((each) => each.problem).map((each) => h("small.muted", each.problem));
  return h(".palette", { role: "group", "aria-label": "Modules" }, Object.entries(ROLES).map(group), broken);
}

export default async function ({ root, parts: [name], query, signal, title, setQuery, every }) {
  title(name);
  const [config, modules] = await Promise.all([get("config", {}, signal), get("pipelines/modules", {}, signal)]);
  const mayEdit = mayChange() && config.writable;
  const work = mayEdit && kept?.draft.name === name ? kept : { places: { at: new Map() } };
  kept = null;
  const draft = (work.draft ??= await opened(name, query.new, config, mayEdit, signal));
  const back = h("a", { href: link(["pipelines"]) }, "All pipelines");
  if (!draft) return fill(root, empty(`The configuration file has no pipeline ${name}.`, back));
  work.address = () => link(["pipelines", name], query);
  askBeforeLeaving(work, signal);

  let chosen = query.node ? { node: query.node } : {};
  let [text, isSaving, known] = [null, false, draft.design?.nodes ?? []];
  const edit = mayEdit && ((edits, origin) => draft.edit(edits, origin));
  const rolesOf = (node) => modules.filter((each) => each.type === node.type).map((each) => each.role);
  const ends = (node) => ({ takes: rolesOf(node).join() !== "source", gives: node.role !== "sink" });
  const moduleOf = (node) => modules.find((each) => each.type === node.type && each.role && each.role === node.role);
  const board = canvas({ choose, edit, ends, places: work.places });
  const [details, schemas] = [inspector({ edit, moduleOf, ends }), schemaEditor({ edit })];
  const [state, standing, notices, faults, textBox] = [h("span.row"), h("span.muted"), h("div"), h(".stack.faults"), h("div")];
  const button = (kind, label, onclick) => h(`button${kind}`, { onclick }, label);
  const [undo, redo] = [button("", "Undo", draft.undo), button("", "Redo", draft.redo)];
  const [saving, deleting] = [button(".primary", "Save", save), button(".danger", "Delete", remove)];

  function choose(choice) {
    chosen = choice;
    showDesign();
  }

  function showDesign(origin) {
    const { design } = draft;
    if (!design) return;
    const hasEdge = design.edges.some((edge) => `${edge}` === `${chosen.edge}`);
    if (!hasEdge && !design.nodes.some((node) => node.name === chosen.node)) chosen = {};
    if (query.node !== chosen.node) setQuery({ node: chosen.node });
    board.show(design, chosen);
    details.show(design, chosen, origin);
    schemas.show(design, origin);
  }

  let shownFaults;
  function showStanding() {
    const problems = draft.design?.problems;
    text?.setText(draft.text);
    [undo.disabled, redo.disabled, deleting.hidden] = [!draft.canUndo, !draft.canRedo, draft.saved === null];
    saving.disabled = isSaving || (!draft.isChanged && draft.saved !== null);
    standing.textContent = draft.saved === null ? "Not saved yet" : draft.isChanged ? "Unsaved changes" : "";
    root.setAttribute("aria-busy", Boolean(mayEdit && draft.isBusy));
    details.element.inert = schemas.element.inert = Boolean(draft.fault);
    if (shownFaults === (shownFaults = JSON.stringify([draft.fault, problems]))) return;
    const listed = (fault) =>
      h(".notice.bad", fault.node && [button(".link", fault.node, () => choose({ node: fault.node })), " · "], faultText(fault));
    const stale = `${draft.fault}\nThe canvas shows the last text that could be read.`;
    if (draft.fault) fill(faults, h(".notice.warn", { role: "status" }, stale));
    else if (problems) fill(faults, problems.length ? problems.map(listed) : h("p", badge("ok", "No problems")));
  }

  function follow({ detail: { edits, origin } }) {
    for (const { node, to } of edits?.filter((each) => each.do === "rename") ?? []) {
      if (work.places.at.has(node)) work.places.at.set(to, work.places.at.get(node));
      if (chosen.node === node) chosen = { node: to };
    }
    if (edits?.some((each) => each.do === "add")) {
      chosen = { node: draft.design.nodes.find((node) => !known.some((each) => each.name === node.name))?.name };
    }
    if (edits) (known = draft.design.nodes), showDesign(origin);
    showStanding();
  }

  async function save() {
    isSaving = true;
    fill(notices);
    try {
      await draft.settle();
      const toml = draft.text;
      if (draft.fault) throw new Error(draft.fault);
      const stored = await request("PUT", route(name), { body: { toml, version: draft.version } });
      // What is read back has its secrets masked.
      if (draft.text === toml) draft.text = stored.toml;
      Object.assign(draft, { saved: stored.toml, version: stored.version });
      setQuery({ new: null });
      toast(`Saved ${name}.`);
      await Promise.all([draft.settle(), showState()]);
    } catch (error) {
      const choices = error.status === 409 && h(".row", button("", "Compare with the file", compare));
      fill(notices, h(".stack", problem(`Not saved: ${error.message}`), choices));
    }
    isSaving = false;
    showStanding();
  }

  /** After a refusal: shows what the file has now, and only then takes its version. */
  async function compare() {
    const now = await get("config");
    const theirs = Object.hasOwn(now.sections.pipelines, name) ? await get(route(name)) : { toml: null, version: now.version };
    const changed = theirs.toml ? "The file now has this, which saving replaces:" : "This pipeline was deleted from the file.";
    const isSame = theirs.toml === draft.saved;
    const content = isSame ? h("p", "This pipeline is as it was in the file.") : [h("p", changed), h("pre", theirs.toml)];
    if (!(await ask("The file has changed", content, "Save mine", () => {}))) return;
    Object.assign(draft, { saved: theirs.toml, version: theirs.version });
    await save();
  }

  async function remove() {
    const act = () => request("DELETE", route(name), { query: { version: draft.version } });
    const effect = h("p", "It stops and leaves the configuration file. Its tables stay.");
    work.isDeleted = await ask(`Delete ${name}?`, effect, "Delete", act);
    if (work.isDeleted) (location.hash = link(["pipelines"])), toast(`Deleted ${name}.`);
  }

  let shownState;
  async function showState() {
    const row = (await get("pipelines", {}, signal)).find((each) => each.pipeline === name);
    if (mayEdit && draft.fault && draft.isBusy) draft.settle();
    if (shownState === (shownState = JSON.stringify(row))) return;
    const letters = row && h("a", { href: link(["pipelines"], { pipeline: name }) }, `dead letters ${count(row.dead_letters)}`);
    const figures = row && h("span", `${count(row.rows_per_s)} rows a second · lag ${count(row.lag)} · `, letters);
    fill(state, row && [badge(row.state), figures, h("span.bad.toned", row.error)]);
  }

  function onkeydown(event) {
    const key = (event.ctrlKey || event.metaKey) && event.key.toLowerCase();
    const isTyping = event.target.matches("input, textarea");
    if (key === "s") saving.click();
    else if (!isTyping && (key === "z" || key === "y")) key === "y" || event.shiftKey ? draft.redo() : draft.undo();
    else return;
    event.preventDefault();
  }

  const tools = h(".row", mayEdit && [undo, redo], button("", "Tidy", board.tidy));
  const drawing = card(null, h(".heading", h("h2", "Flow"), tools), edit && palette(modules, edit), board.element);
  fill(
    root,
    heading(name, h("span.row", back, state), mayEdit && [standing, deleting, saving]),
    mayChange() && !mayEdit && h(".notice.plain", `Read only: ${config.why_not}`),
    notices,
    h(".designer", h(".stack", drawing, details.element, schemas.element), h(".text", card("TOML", textBox, faults))),
  );
  draft.addEventListener("change", follow, { signal });
  draft.addEventListener("refused", ({ detail }) => toast(detail, "bad"), { signal });
  if (mayEdit) addEventListener("keydown", onkeydown, { signal });
  showDesign();
  showStanding();
  const onChange = (next) => draft.type(next);
  const typing = { mode: "toml", label: "The pipeline as TOML", text: draft.text, readOnly: !mayEdit, onChange };
  [text] = await Promise.all([editor(textBox, typing), mayEdit && draft.settle(), every(STATE_EVERY_MS, showState)]);
  text.setOption("wrap", true);
  text.setText(draft.text);
}
