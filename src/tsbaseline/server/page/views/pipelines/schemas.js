// The pipeline's named schemas, each a list of columns.

import { fill, h } from "../../lib/dom.js";
import { select } from "../../lib/parts.js";
import { tableOf } from "./inspector.js";

const TYPES = ["timestamp", "date", "text", "double", "bigint", "boolean"];
const ORIGIN = "schemas";

export function schemaEditor({ edit }) {
  const list = h(".stack");
  let [schemas, shown] = [{}, null];

  function drawSchema(name, given) {
    const columns = Object.entries(tableOf(given));
    const rows = h(".schema-columns");
    function send() {
      const names = columns.map(([column]) => column);
      rows.querySelectorAll("input").forEach((input, at) => {
        input.setCustomValidity(input.value && names.indexOf(input.value) < at ? "Another column has this name." : "");
        if (input === document.activeElement) input.reportValidity();
      });
      const value = Object.fromEntries(columns.filter(([column], at) => column && names.indexOf(column) === at));
      edit([{ do: "set", path: ["schema", name], value }], ORIGIN);
    }
    function drawColumn(column, at) {
      const control = (part, label) => ({
        value: column[part],
        disabled: !edit,
        "aria-label": `${label} of column ${at + 1} of ${name}`,
        oninput: ({ target }) => ((column[part] = target.value), send()),
      });
      const remove = () => (columns.splice(at, 1), drawRows(), send(), adding.focus());
      const removing = edit && h("button.quiet", { "aria-label": `Remove column ${at + 1} of ${name}`, onclick: remove }, "✕");
      const type = select([...new Set([...TYPES, `${column[1]}`])], control(1, "Type"));
      return h(".schema-column", h("input", control(0, "Name")), type, removing);
    }
    const drawRows = () => fill(rows, columns.map(drawColumn));
    const add = () => (columns.push(["", "text"]), drawRows(), rows.lastChild.firstChild.focus());
    const adding = edit && h("button", { onclick: add }, "Add column");
    const onchange = ({ target }) =>
      edit([{ do: "rename_schema", schema: name, to: target.value.trim() }]).then(() => (target.value = name));
    const onclick = () => edit([{ do: "set", path: ["schema", name], value: null }]);
    const removing = edit && h("button.quiet", { onclick }, "Remove schema");
    drawRows();
    const naming = h("input.schema-name", { value: name, onchange, disabled: !edit, "aria-label": "Schema name" });
    return h(".schema", { role: "group", "aria-label": `Schema ${name}` }, h(".row", naming, adding, removing), rows);
  }

  function addSchema() {
    let [name, number] = ["rows", 1];
    while (Object.hasOwn(schemas, name)) name = `rows${++number}`;
    edit([{ do: "set", path: ["schema", name], value: { ts: "timestamp" } }]);
  }

  function show(design, lastOrigin) {
    schemas = tableOf(design.values.schema);
    if (shown === (shown = JSON.stringify(schemas)) || lastOrigin === ORIGIN) return;
    const drawn = Object.entries(schemas).map((pair) => drawSchema(...pair));
    fill(list, drawn.length ? drawn : h("p.muted", "None. A Kafka or file source names a schema for its columns."));
  }

  const adding = edit && h("button", { onclick: addSchema }, "Add schema");
  return { element: h("section.card", h(".heading", h("h2", "Schemas"), adding), list), show };
}
