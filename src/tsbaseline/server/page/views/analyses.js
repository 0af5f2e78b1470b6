// `#/analyses`, and `#/analyses/NAME?period=&column=&partitions=&search=`.

import { get, mayChange } from "../lib/api.js";
import { fill, h, load } from "../lib/dom.js";
import { link } from "../lib/links.js";
import { whenChanged } from "../lib/paging.js";
import { badge, card, empty, field, heading, problem, table } from "../lib/parts.js";
import { outputChart, periods, startOf } from "../lib/results.js";
import { dateTime } from "../lib/times.js";
import { eventList } from "./alerts/list.js";

const REFRESH_MS = 15_000;
const WORST_FIRST = ["failed", "timed_out", "waiting", "ok", "disabled", "removed"];
const MEANINGS = {
  waiting: "It waits for its source table, which has no rows yet.",
  disabled: "It is disabled. It keeps its results, and catches up once it is enabled.",
};

export default async function (context) {
  await load("views/analyses.css");
  context.root.classList.add("analyses");
  await (context.parts.length ? showOne(context, context.parts.join("/")) : showAll(context));
}

function about({ analysis, name, description, error }) {
  const text = [name !== analysis && name, description].filter(Boolean).join(": ");
  return h(
    "div",
    h("a", { href: link(["analyses", analysis]) }, analysis),
    text && h(".muted", text),
    error && h(".toned.bad", error),
  );
}

async function showAll(context) {
  const [rows, columns] = [
    card(null),
    [
      { title: "State", cell: ({ state }) => badge(state) },
      { title: "Analysis", cell: about },
      { title: "Source", cell: ({ source }) => source },
      { title: "Trigger", cell: ({ trigger }) => trigger },
      { title: "Output", cell: ({ output }) => output, minor: true },
      { title: "Since", cell: ({ ts }) => dateTime(ts), number: true, minor: true },
    ],
  ];
  let all = [];
  const show = whenChanged((found) => {
    const advice = context.query.search
      ? "Search for another name, source, category or state."
      : "They appear after the engine's first step.";
    fill(rows, found.length ? table(columns, found) : empty("No analysis to show.", advice));
  });
  const texts = ({ analysis, name, description, categories, source, state }) =>
    [analysis, name, description, categories, source, state].join("\n");
  const draw = () =>
    show(
      all.filter((each) =>
        texts(each)
          .toLowerCase()
          .includes((context.query.search ?? "").toLowerCase()),
      ),
    );
  const search = h("input", {
    type: "search",
    value: context.query.search,
    oninput: () => (context.setQuery({ search: search.value }), draw()),
  });
  const manage = mayChange() && h("a.button", { href: link(["manage", "analyses"]) }, "Manage");
  context.title("Analyses");
  fill(
    context.root,
    heading("Analyses", "SQL that runs over each window of a table.", manage),
    h(".row", field("Search", search)),
    rows,
  );
  await context.every(REFRESH_MS, async () => {
    all = (await get("analyses", {}, context.signal)).filter(({ state }) => state !== "removed");
    all.sort((one, other) => WORST_FIRST.indexOf(one.state) - WORST_FIRST.indexOf(other.state));
    draw();
  });
}

function inToml(value) {
  if (Array.isArray(value)) return `[${value.map(inToml).join(", ")}]`;
  if (typeof value !== "object") return JSON.stringify(value);
  return `{ ${Object.entries(value)
    .map(([key, each]) => `${key} = ${inToml(each)}`)
    .join(", ")} }`;
}

function definitionOf({ values, sql }) {
  const keys = Object.entries(values).map(([key, value]) => [
    h("dt", key),
    h("dd", h("code", typeof value === "string" ? value : inToml(value))),
  ]);
  return h(".columns", h("dl.keys", keys), sql && h("pre", { tabindex: 0, "aria-label": "Query" }, sql));
}

function keysIn(text) {
  try {
    return JSON.parse(text).map((values) => JSON.stringify([...values]));
  } catch {
    return [];
  }
}

async function showOne(context, name) {
  const { query, signal } = context;
  const back = h("a", { href: link(["analyses"]) }, "← All analyses");
  const [top, output, definition, noEvents] = [h(".stack"), h("div"), h("div"), h("div")];
  const events = eventList(() => refresh());
  let outputAgain;

  const showEvents = whenChanged((items) => {
    events.show(items);
    const all = h("a", { href: link(["events"], { source: name }) }, "All its events");
    fill(noEvents, items.length ? all : h("p.muted", "It has raised none. An analysis raises events by its event rule."));
  });
  const showState = whenChanged(([status, defined]) => {
    const table = `"${(defined.values.into ?? name).replaceAll('"', '""')}"`;
    const inSql = h("a.button", { href: link(["sql"], { q: `FROM ${table}\nORDER BY ts DESC\nLIMIT 1000` }) }, "Open in SQL");
    const edit = mayChange() && !defined.pipeline && h("a.button", { href: link(["manage", "analyses", name]) }, "Edit");
    const origin = defined.built_in ? "Built in." : defined.pipeline && "A pipeline's node.";
    fill(
      top,
      heading(
        defined.values.name ?? name,
        [origin, defined.values.description].filter(Boolean).join(" "),
        status && badge(status.state),
        inSql,
        edit,
      ),
      status?.error && problem(`Since ${dateTime(status.ts)}: ${status.error}`),
      MEANINGS[status?.state] && h(".notice.plain", MEANINGS[status.state]),
    );
    fill(definition, definitionOf(defined));
  });

  async function refresh() {
    const [all, defined, raised] = await Promise.all([
      get("analyses", {}, signal),
      get(`analyses/${encodeURIComponent(name)}`, {}, signal),
      get("events", { source: name, limit: 10 }, signal),
      outputAgain?.(),
    ]);
    showState([all.find(({ analysis }) => analysis === name), defined]);
    showEvents(raised.items.filter(({ source }) => source === name));
  }

  context.title(name);
  await context.every(REFRESH_MS, refresh);
  fill(context.root, back, top, card("Output", output), card("Latest events", events, noEvents), card("Definition", definition));
  outputAgain = await outputChart(output, {
    choice: { period: query.period ?? "30d", column: query.column, partitions: keysIn(query.partitions), search: query.search },
    periodChoices: periods(["all", "All time"]),
    read: ({ period, column, partitions, search }) =>
      get("analysis-output", { analysis: name, since: startOf(period), column, partition: partitions, search }, signal),
    onChoice: (choice) => context.setQuery({ ...choice, partitions: choice.partitions.length > 0 && `[${choice.partitions}]` }),
  });
}
