// What is chosen on the canvas: a node, an edge, or else the pipeline itself.

import { fill, h } from "../../lib/dom.js";
import { form } from "../../lib/forms.js";
import { field, problem, select } from "../../lib/parts.js";
import { faultText } from "./canvas.js";

const OWN_KEYS = {
  type: "object",
  properties: {
    description: { type: "string", description: "For people" },
    parallelism: { type: "integer", default: 1, description: "Readers for each source that can share out its work" },
    enabled: { type: "boolean", default: true, description: "A disabled pipeline keeps its rows and positions" },
  },
};
export const tableOf = (value) => (value?.constructor === Object ? value : {});

function columnList(label, columns) {
  const chips = Object.entries(columns ?? {}).map(([name, type]) => h("li", h("code", name), h("span.muted", type)));
  const unknown = h("span.muted", "Not known until the faults up to here are mended.");
  return h(".field", h("span.label", label), columns ? h("ul.chips", { "aria-label": label }, chips) : unknown);
}

/** A key that names a schema becomes a choice among the pipeline's, SQL gets room, and required keys come first. */
function adapted(settings, schemas) {
  const properties = { ...Object.fromEntries((settings.required ?? []).map((key) => [key, {}])), ...settings.properties };
  if (properties.schema && schemas.length) properties.schema = { enum: schemas, description: properties.schema.description };
  if (properties.sql) properties.sql = { ...properties.sql, label: "SQL", multiline: true };
  if (properties.url) properties.url = { ...properties.url, label: "URL" };
  return { ...settings, properties };
}

/** `edit(edits, origin)` is left out where nothing may be changed. */
export function inspector({ edit, moduleOf, ends }) {
  const [top, settings, bottom] = [h(".stack"), h("div"), h(".stack")];
  const disconnect = (node, to) => edit([{ do: "disconnect", node, to }]);
  let shown = {};

  /** A form is made anew only if its values changed elsewhere, so that typing into it is never disturbed. */
  function showForm(origin, schema, values, problems, editsFor, lastOrigin) {
    const [shape, content] = [JSON.stringify([origin, schema]), JSON.stringify(values)];
    if (shape !== shown.shape || (content !== shown.content && lastOrigin !== origin)) {
      const onChange = (next) => edit(editsFor(next), origin);
      shown = { shape, form: schema && form(schema, values, { onChange, readOnly: !edit }) };
      fill(settings, shown.form);
    }
    shown.content = content;
    shown.form?.showProblems(problems);
  }

  function connections(design, node) {
    const cut = (from, to) => ({ "aria-label": `Disconnect ${from} from ${to}`, onclick: () => disconnect(from, to) });
    const linked = (side) => design.edges.filter((edge) => edge[side] === node.name);
    const chips = (side) => linked(side).map((edge) => h("li", edge[1 - side], edit && h("button.quiet", cut(...edge), "✕")));
    const taken = [node.name, ...linked(0).map(([, to]) => to)];
    const others = design.nodes.filter((each) => ends(each).takes && !taken.includes(each.name));
    const target = select(others.map((each) => each.name), { "aria-label": "Node to connect to", "data-key": "target" });
    const onclick = () => edit([{ do: "connect", node: node.name, to: target.value }]);
    const mayAdd = edit && ends(node).gives && others.length > 0;
    const adding = mayAdd && h(".row", target, h("button", { onclick, "data-key": "connect" }, "Connect"));
    return h(
      ".pair",
      linked(1).length > 0 && h(".field", h("span.label", "Flows from"), h("ul.chips", chips(1))),
      (linked(0).length > 0 || adding) && h(".field", h("span.label", "Flows to"), h("ul.chips", chips(0)), adding),
    );
  }

  function showNode(design, node, lastOrigin) {
    const { name } = node;
    const module = moduleOf(node);
    const { type, ...values } = tableOf(design.values.nodes?.[name]);
    const faults = design.problems.filter((fault) => fault.node === name);
    const onchange = ({ target }) =>
      edit([{ do: "rename", node: name, to: target.value.trim() }]).then(() => (target.value = name));
    const removing = edit && h("button.danger", { onclick: () => edit([{ do: "remove", node: name }]) }, "Remove node");
    const about = JSON.stringify([name, module?.summary]);
    if (top.dataset.about !== about) {
      const naming = h("input", { value: name, onchange, readonly: !edit, maxlength: 64, "data-key": "name" });
      const note = node.role === "source" && "A renamed source starts reading afresh.";
      const title = h("div", h("h2", name), h("p.muted", module?.summary.replaceAll("`", "")));
      fill(top, h(".heading", title, removing), edit && field("Node name", naming, note));
      top.dataset.about = about;
    }
    const schemas = Object.keys(tableOf(design.values.schema));
    const editsFor = (next) => [{ do: "set", path: ["nodes", name], value: { type, ...next } }];
    showForm(`node ${name}`, module && adapted(module.settings, schemas), values, faults, editsFor, lastOrigin);
    fill(
      bottom,
      !module && faults.map((fault) => problem(faultText(fault))),
      connections(design, node),
      node.role !== "source" && columnList("Columns that it gets", node.input ?? feeding(design, name)),
      node.role !== "sink" && columnList("Columns that it gives", node.output),
    );
  }

  function showOther(title, about, action, ...content) {
    delete top.dataset.about;
    fill(top, h(".heading", h("div", h("h2", title), about && h("p.muted", about)), action));
    fill(bottom, content);
  }

  function show(design, { node: name, edge }, lastOrigin) {
    const named = (wanted) => design.nodes.find((each) => each.name === wanted);
    if (name !== undefined) return showNode(design, named(name), lastOrigin);
    if (edge) {
      const cutting = edit && h("button.danger", { onclick: () => disconnect(...edge) }, "Disconnect");
      showForm("edge", null, {}, []);
      return showOther(edge.join(" → "), null, cutting, columnList("Columns that flow here", named(edge[0]).output));
    }
    const keys = Object.keys(OWN_KEYS.properties);
    const values = Object.fromEntries(Object.entries(design.values).filter(([key]) => keys.includes(key)));
    const faults = design.problems.filter((fault) => fault.node === null && keys.includes(fault.key));
    showOther("Pipeline settings", "Choose a node or an edge to see its settings and columns.");
    const editsFor = (next) => keys.map((key) => ({ do: "set", path: [key], value: next[key] ?? null }));
    showForm("pipeline", OWN_KEYS, values, faults, editsFor, lastOrigin);
  }

  return { element: h("section.card.inspector", { "aria-label": "Settings" }, top, settings, bottom), show };
}

/** What arrives at a node that is at fault itself, which is when one needs to know. */
function feeding(design, name) {
  const givers = design.edges.filter(([, to]) => to === name).map(([from]) => from);
  const given = design.nodes.filter((each) => givers.includes(each.name)).map((each) => each.output);
  return given.length && given.every(Boolean) ? Object.assign({}, ...given) : null;
}
