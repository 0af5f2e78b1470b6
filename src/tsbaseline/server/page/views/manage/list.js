// All the definitions of one kind, and changing many at once.

import { get, request } from "../../lib/api.js";
import { fill, h } from "../../lib/dom.js";
import { link } from "../../lib/links.js";
import { ask, badge, card, empty, field, select, table, toast } from "../../lib/parts.js";
import { KINDS, askToDelete } from "./kinds.js";

const PAGE_ROWS = 200;
const EVERY_MS = 10_000;

export async function showList(context, { kind, config, mayEdit }, parent) {
  const { title, noun, purpose, columns, hasOwner } = KINDS.get(kind);
  const { query, signal } = context;
  const [chosen, rows, actions] = [new Set(), h(".stack"), h(".row.batch")];
  const counted = (count) => `${count} ${count === 1 ? noun : title.toLowerCase()}`;
  const isOn = (name) => config.sections[kind][name].enabled !== false;
  let most = PAGE_ROWS;

  function matching() {
    const words = (query.search ?? "").toLowerCase();
    const has = ([name, each]) =>
      [name, each.owner, each.description, columns[0][1](each)].join("\n").toLowerCase().includes(words);
    const names = Object.entries(config.sections[kind])
      .filter(has)
      .map(([name]) => name);
    return names
      .filter((name) => !query.state || isOn(name) === (query.state === "enabled"))
      .sort(new Intl.Collator("en", { numeric: true }).compare);
  }

  async function refresh() {
    const before = config.version;
    config = await get("config", {}, signal);
    if (config.version !== before) draw();
  }

  async function change(names, keys, done) {
    try {
      await request("PATCH", `config/${kind}`, { body: { names, ...keys, version: config.version } });
      toast(`${done} ${counted(names.length)}.`);
    } catch (error) {
      if (error.status === 409) error.message += ". The list is up to date now; look it over and try again.";
      throw error;
    } finally {
      await refresh();
    }
  }
  const turn = (names, enabled) =>
    change(names, { enabled }, enabled ? "Enabled" : "Disabled").catch((error) => signal.aborted || toast(error.message, "bad"));

  function askForOwner() {
    const input = field("New owner", h("input", { name: "owner", autocomplete: "off" }), "Leave it empty to remove the owner.");
    ask(`Change the owner of ${counted(chosen.size)}`, input, "Change", ({ owner }) =>
      change([...chosen], { owner: owner.trim() }, "Changed the owner of"),
    );
  }

  async function remove(name) {
    if (await askToDelete(kind, name, config.version)) toast(`Deleted ${name}.`);
    await refresh();
  }

  function drawActions(names) {
    const button = (text, onclick) => h("button", { disabled: !chosen.size, "data-key": text, onclick }, text);
    const onchange = ({ target }) => (names.forEach((name) => (target.checked ? chosen.add(name) : chosen.delete(name))), draw());
    const all = h("input", {
      type: "checkbox",
      "data-key": "all",
      "aria-label": "Select all",
      checked: chosen.size === names.length,
      onchange,
    });
    all.indeterminate = chosen.size > 0 && chosen.size < names.length;
    fill(
      actions,
      mayEdit &&
        names.length > 0 && [
          h("label.row", all, chosen.size ? `${chosen.size} of ${names.length} selected` : `Select all ${names.length}`),
          button("Enable", () => turn([...chosen], true)),
          button("Disable", () => turn([...chosen], false)),
          hasOwner && button("Change owner", askForOwner),
        ],
    );
  }

  function draw() {
    const [names, sections] = [matching(), config.sections[kind]];
    // What a filter hides must not be changed unseen.
    const visible = new Set(names);
    for (const name of chosen) if (!visible.has(name)) chosen.delete(name);
    drawActions(names);
    const variable = (name, key) => (Object.hasOwn(config.overridden[kind], name) ? config.overridden[kind][name][key] : null);
    const unlessSet = (key, cell) => (name) =>
      variable(name, key) ? h("span.muted", { title: variable(name, key) }, "Set by the environment") : cell(name);
    const onchange =
      (name) =>
      ({ target }) => (target.checked ? chosen.add(name) : chosen.delete(name), drawActions(names));
    const box = (name) =>
      h("input", {
        type: "checkbox",
        "aria-label": `Select ${name}`,
        "data-key": `box ${name}`,
        checked: chosen.has(name),
        onchange: onchange(name),
      });
    const act = (name, key, text, onclick) =>
      h("button.quiet", { "aria-label": `${text} ${name}`, "data-key": `${key} ${name}`, onclick }, text);
    const named = (name) =>
      h("div", h("a", { href: link(["manage", kind, name]) }, name), h(".muted", sections[name].description));
    const shown = [
      { title: h("span", "Name"), cell: (name) => h(".named", mayEdit && box(name), named(name)) },
      ...columns.map(([title, text]) => ({ title, cell: (name) => h("span.cut", text(sections[name]) || "–") })),
      hasOwner && { title: "Owner", cell: unlessSet("owner", (name) => sections[name].owner ?? "–") },
      {
        title: "State",
        cell: unlessSet("enabled", (name) => (isOn(name) ? badge("ok", "Enabled") : badge("disabled", "Disabled"))),
      },
      mayEdit && {
        title: h("span", { "aria-label": "Actions" }),
        number: true,
        cell: (name) => [
          act(name, "turn", isOn(name) ? "Disable" : "Enable", () => turn([name], !isOn(name))),
          act(name, "delete", "Delete", () => remove(name)),
        ],
      },
    ];
    const more =
      names.length > most &&
      h("button", { "data-key": "more", onclick: () => ((most += PAGE_ROWS), draw()) }, `Show more (${most} of ${names.length})`);
    if (names.length) fill(rows, table(shown.filter(Boolean), names.slice(0, most)), more);
    else if (Object.keys(sections).length) fill(rows, empty("Nothing matches.", "Shorten the search, or show all states."));
    else fill(rows, empty(`The file has no ${title.toLowerCase()} yet.`, purpose, mayEdit && ` Start with “New ${noun}”.`));
  }

  const filter =
    (key) =>
    ({ target }) => (context.setQuery({ [key]: target.value }), draw());
  const search = h("input", {
    type: "search",
    "aria-label": "Search",
    placeholder: "Search",
    value: query.search,
    oninput: filter("search"),
  });
  const states = [
    ["", "All states"],
    ["enabled", "Enabled"],
    ["disabled", "Disabled"],
  ];
  const state = select(states, { "aria-label": "State", value: query.state ?? "", onchange: filter("state") });
  fill(parent, card(null, h(".heading", h(".row", search, state), actions), rows));
  draw();
  await context.every(EVERY_MS, refresh);
}
