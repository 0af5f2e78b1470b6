// A form made from a JSON schema. A key that is left empty is left out, so that its default applies.

import { fill, h, load } from "./dom.js";
import { select } from "./parts.js";

const MASK = "********";
const isTable = (value) => value?.constructor === Object;
const words = (key) => key[0].toUpperCase() + key.slice(1).replaceAll("_", " ");
let made = 0;

/**
 * `onChange(values)` follows every edit. The element has `showProblems([{ path, message }])`; keys that the schema
 * does not know are kept. Beside JSON schema's own words, a property may have `label`, `multiline`, `long`, `placeholder`,
 * `locked` (why it cannot be edited), `complete(text)` (resolves to words) and `group` (the title of a fold).
 */
export function form(schema, values, { onChange, readOnly = false } = {}) {
  load("lib/forms.css");
  const current = structuredClone(values ?? {});
  const general = h("div");
  const fields = fieldsOf(schema, current, [], { root: schema, readOnly }, () => onChange?.(structuredClone(current)));
  const element = h(".form", general, fields);
  element.showProblems = (problems) => {
    const places = new Map([...element.querySelectorAll("[data-path]")].map((each) => [each.dataset.path, each]));
    const found = Map.groupBy(problems, ({ path, key }) => {
      const steps = Array.isArray(path) ? path : (path ?? key ?? "").split(".");
      // A step that is no field, such as the kind of a trigger, is passed over.
      const known = steps.reduce((so, step) => (places.has(JSON.stringify([...so, step])) ? [...so, step] : so), []);
      return places.get(JSON.stringify(known));
    });
    for (const place of places.values()) {
      const messages = (found.get(place) ?? []).map(({ message }) => message).join("\n");
      place.querySelector(":scope > .fault").textContent = messages && `✕ ${messages}`;
      place.querySelector(":scope > :is(input, select, textarea)")?.setAttribute("aria-invalid", Boolean(messages));
      if (messages) place.closest("details")?.setAttribute("open", "");
    }
    fill(
      general,
      found.get(undefined)?.map(({ key, message }) => h(".notice.bad", key ? `${key}: ${message}` : message)),
    );
  };
  return element;
}

/** Follows references, and takes an optional value for its one type. */
function resolved(schema, root) {
  const { $ref, anyOf, ...rest } = schema;
  if ($ref) return resolved({ ...root.$defs?.[$ref.split("/").at(-1)], ...rest }, root);
  const choices = anyOf?.filter(({ type }) => type !== "null");
  return choices?.length === 1 ? resolved({ ...choices[0], ...rest }, root) : schema;
}

function fieldsOf(schema, values, path, options, changed) {
  const fields = Object.entries(schema.properties ?? {}).map(([key, given]) => {
    const property = { ...resolved(given, options.root), isRequired: schema.required?.includes(key) };
    const set = (value) => (value === undefined ? delete values[key] : (values[key] = value), changed());
    return { group: property.group, isSet: key in values, element: fieldOf(property, values[key], [...path, key], options, set) };
  });
  return [...Map.groupBy(fields, ({ group }) => group)].map(([group, members]) => {
    const grid = h(
      ".fields",
      members.map(({ element }) => element),
    );
    return group ? h("details", { open: members.some(({ isSet }) => isSet) }, h("summary", group), grid) : grid;
  });
}

function fieldOf(schema, value, path, options, set) {
  const id = `field-${++made}`;
  const label = [schema.label ?? words(path.at(-1)), schema.isRequired && h("span", { "aria-hidden": "true" }, " *")];
  const hint = schema.locked ?? (value === MASK ? "A secret is stored. Type here to replace it." : schema.description);
  const notes = [
    h("small.fault", { id: `${id}-fault` }),
    hint && h(schema.locked ? "small.toned.warn" : "small.muted", { id: `${id}-hint` }, hint),
  ];
  const place = { "data-path": JSON.stringify(path) };
  const disabled = options.readOnly || Boolean(schema.locked);
  if ((schema.properties || schema.discriminator) && (value === undefined || isTable(value))) {
    const inner = schema.discriminator ? variants(schema, value, path, options, set) : nested(schema, value, path, options, set);
    return h("fieldset.wide", { ...place, disabled }, h("legend", label), notes, inner);
  }
  const attributes = { id, disabled, "data-key": place["data-path"], "aria-describedby": `${id}-fault ${id}-hint` };
  const control = controlOf(schema, value, attributes, set);
  const isWide = control.tagName === "TEXTAREA" && (schema.multiline || schema.type === "string");
  return h(
    isWide ? ".field.wide" : schema.long ? ".field.long" : ".field",
    place,
    h("label.label", { for: id }, label),
    control,
    completions(control, schema),
    notes,
  );
}

function nested(schema, value, path, options, set) {
  const values = { ...value };
  return fieldsOf(schema, values, path, options, () => set(Object.keys(values).length ? values : undefined));
}

/** One of several tables, told apart by a key. */
function variants(schema, value, path, options, set) {
  const { propertyName: tag, mapping } = schema.discriminator;
  const holder = h(".stack");
  function show(values) {
    const { properties: { [tag]: _, ...properties } = {}, required } = resolved({ $ref: mapping[values[tag]] }, options.root);
    function choose(kind) {
      const known = resolved({ $ref: mapping[kind] }, options.root).properties ?? {};
      const kept = Object.fromEntries(Object.entries({ ...values, [tag]: kind }).filter(([key]) => key === tag || key in known));
      set(kind && kept);
      show(kept);
    }
    const chooser = fieldOf({ enum: Object.keys(mapping), ...schema.chooser }, values[tag], [...path, tag], options, choose);
    const [grid = h(".fields"), ...folds] = fieldsOf({ properties, required }, values, path, options, () => set(values));
    grid.prepend(chooser);
    fill(holder, grid, folds);
  }
  show({ ...value });
  return holder;
}

function controlOf(schema, value, attributes, set) {
  const shownDefault = schema.default == null || typeof schema.default === "object" ? "" : String(schema.default);
  const choices = schema.enum ?? (schema.type === "boolean" ? [true, false] : null);
  if (choices) {
    const all = value === undefined || choices.includes(value) ? choices : [...choices, value];
    const name = (choice) => schema.names?.[choice] ?? (choice === true ? "Yes" : choice === false ? "No" : String(choice));
    const unset = shownDefault ? `${name(schema.default)} (default)` : "–";
    const onchange = ({ target }) => set(target.value === "" ? undefined : all[target.value]);
    return select([["", unset], ...all.map((each, at) => [String(at), name(each)])], {
      ...attributes,
      onchange,
      value: value === undefined ? "" : String(all.indexOf(value)),
    });
  }
  const { text, read, rows, placeholder } = codecOf(schema, value);
  const oninput = ({ target }) => set(target.value.trim() === "" ? undefined : read(target.value));
  const common = {
    ...attributes,
    value: text,
    oninput,
    placeholder: schema.placeholder ?? (shownDefault || placeholder),
    spellcheck: "false",
    autocomplete: "off",
  };
  if (rows) return h("textarea", { ...common, rows });
  const isSecret = schema.format === "password" && !/^\$\{\w+\}$/.test(text);
  return h("input", {
    ...common,
    ...(isSecret && { type: "password", autocomplete: "new-password" }),
    onfocus: ({ target }) => target.value === MASK && target.select(),
  });
}

/** How a value is shown as text and read back. What cannot be read stays text, for the service to explain. */
function codecOf(schema, value) {
  const json = (text) => {
    try {
      return JSON.parse(text);
    } catch {
      return text;
    }
  };
  const lines = (text) =>
    text
      .split("\n")
      .map((line) => line.trim())
      .filter(Boolean);
  if (schema.type === "array" && [value ?? []].flat().every((each) => typeof each === "string")) {
    const read = ["integer", "number"].includes(schema.items?.type) ? (text) => lines(text).map(json) : lines;
    return { text: [value ?? []].flat().join("\n"), read, rows: 2, placeholder: "One on each line" };
  }
  const isFlat =
    isTable(value) &&
    Object.entries(value).every(([key, each]) => typeof each !== "object" && !/[=\n]/.test(key) && !/\n/.test(each));
  if (isFlat || (schema.type === "object" && value === undefined)) {
    const typed = (key, text) =>
      String(value?.[key]) === text ? value[key] : schema.additionalProperties?.type === "string" ? text : json(text);
    const pair = ([key, ...rest]) => [key.trim(), typed(key.trim(), rest.join("=").trim())];
    const read = (text) =>
      text.includes("=") ? Object.fromEntries(lines(text).map((line) => pair(line.split("=")))) : text.trim();
    return {
      text: Object.entries(value ?? {})
        .map((each) => each.join(" = "))
        .join("\n"),
      read,
      rows: 2,
      placeholder: "name = value",
    };
  }
  if (typeof value === "object") return { text: JSON.stringify(value), read: json, rows: 2 };
  const isLong = schema.multiline || String(value).includes("\n");
  return {
    text: String(value ?? ""),
    read: ["integer", "number"].includes(schema.type) ? json : (text) => text,
    rows: isLong && 5,
  };
}

/** Buttons that complete the line being typed. The down arrow leads to them. */
function completions(control, { complete }) {
  if (!complete) return null;
  const offers = h(".row.offers");
  control.addEventListener("input", async ({ isTrusted }) => {
    const [typed, lines] = [control.value, control.value.split("\n")];
    const at = typed.slice(0, control.selectionStart).split("\n").length - 1;
    const found = isTrusted && lines[at].trim() ? await complete(lines[at].trim()).catch(() => []) : [];
    if (control.value !== typed) return;
    function take(word) {
      control.value = lines.with(at, word).join("\n");
      control.focus();
      control.dispatchEvent(new Event("input"));
    }
    fill(
      offers,
      found
        .filter((word) => !lines.includes(word))
        .slice(0, 6)
        .map((word) => h("button", { type: "button", onclick: () => take(word) }, word)),
    );
  });
  control.addEventListener(
    "keydown",
    (event) => event.key === "ArrowDown" && offers.firstChild && (event.preventDefault(), offers.firstChild.focus()),
  );
  return offers;
}
