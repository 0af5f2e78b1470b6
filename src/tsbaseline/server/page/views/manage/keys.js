// The keys of each kind as a form's schema: plain labels and hints, the common ones first.

import { get } from "../../lib/api.js";

const text = (label, description, more) => ({ label, description, ...more });
const list = (label, description, more) => text(label, description, { type: "array", ...more });
const whole = (label, description, more) => text(label, description, { type: "integer", ...more });
const flag = (label, description, usual) => text(label, description, { type: "boolean", default: usual });
const oneOf = (label, description, names, usual) => text(label, description, { enum: Object.keys(names), names, default: usual });
const table = (label, description, properties) => text(label, description, { properties });
const plain = (...words) => Object.fromEntries(words.map((word) => [word, word]));
const grouped = (group, properties) =>
  Object.fromEntries(Object.entries(properties).map(([key, each]) => [key, { ...each, group }]));
const among = (words) => async (typed) => (await words()).filter((word) => word.toLowerCase().includes(typed.toLowerCase()));

const tasks = { complete: (search) => get("task-names", { search }) };
const tables = { complete: among(async () => (await get("tables")).map(({ name }) => name)) };
const zone = (label, description) => text(label, description, { complete: among(() => Intl.supportedValuesOf("timeZone")) });
const every = text("Every", "Such as 15m or 1d.");
const trueFor = text("At least", "Shorter windows are left out.", { default: "0s" });
const columns = list("Columns", "Rows in which all of these are NULL are left out.");

const TRIGGERS = {
  periodic: [
    "Periods of the clock",
    { every, cron: text("Or cron", "Instead of Every."), offset: text("Offset", "Shifts the periods.") },
  ],
  sliding: [
    "Sliding windows",
    { every, interval: text("Length", "How far each window reaches back."), offset: text("Offset", "Shifts the windows.") },
  ],
  data: [
    "Each row",
    {
      columns,
      preceding: whole("Rows before", "How many earlier rows the query also sees."),
      order_by: text("Order by", "What “before” means; the time by default."),
      counting: text("Counting", "Only rows that meet this condition count."),
    },
  ],
  state: ["While a value stays the same", { column: text("Column", "A window ends when this changes."), true_for: trueFor }],
  event: [
    "From one condition to another",
    {
      start: text("Starts when", "A SQL condition on one row."),
      end: text("Ends when", "A SQL condition on one row."),
      hold: text("Hold", "How long the start condition must last.", { default: "0s" }),
      true_for: trueFor,
    },
  ],
  session: ["Until rows pause", { gap: text("Gap", "A longer pause ends the window.") }],
  count: [
    "A number of rows",
    { rows: whole("Rows", "In each window."), every: whole("Step", "Rows from one window to the next."), columns },
  ],
  anomaly: [
    "Anomalies",
    {
      column: text("Column", "The number to watch."),
      every,
      algorithm: text("Detector", "Leave it empty for the default."),
      params: text("Parameters", "The detector's own.", { type: "object" }),
    },
  ],
};

const baselines = ({ notify, calendar, labels }) => ({
  tasks: list("Guaranteed tasks", "One on each line. Everything above them is watched too.", tasks),
  commit: text("Commit time", "On the business day; 33:00 is 09:00 the day after.", { placeholder: "HH:MM" }),
  within: text("Or within", "Instead: a time after each business time, such as 45m."),
  margin: text("Margin", "Warn when the estimate comes this close.", { default: "0s" }),
  schedule: text("Schedule", "Cron text of the business times, or on_run.", { default: "0 0 * * *" }),
  priority: whole("Priority", "Higher is more important.", { default: 1 }),
  notify,
  owner: labels.owner,
  enabled: flag("Enabled", "A disabled baseline is not watched.", true),
  description: labels.description,
  ...grouped("Days and time zones", {
    calendar,
    commit_day: oneOf(
      "Commit day",
      "The day on which the commit time applies.",
      { same: "The business day", next: "The calendar's next day" },
      "same",
    ),
    commit_calendar: { ...calendar, label: "Commit calendar", description: "In which that next day is found." },
    timezone: zone("Time zone", "Of the commit time; the service's by default."),
    business_timezone: zone("Zone of the schedule", "If it differs. Airflow's is often UTC."),
    plan_at: text("Plan at", "When, on the day before, instances are planned.", { default: "22:00" }),
  }),
  ...grouped("Scope and forecast", {
    datasets: list("Guaranteed datasets", "Beside or instead of tasks."),
    projects: list("Projects", "Only their tasks raise events; all by default."),
    give_up: text("Give up after", "Then an unfinished instance closes as breached.", { default: "24h" }),
    slowdown: text("Slowdown", "How far over its average a task must run.", { default: "30%", type: "number" }),
    estimator: oneOf("Estimator", "The service's by default.", { scenarios: "Scenarios", last7: "Average of the last 7" }),
    quantile: text("Quantile", "Higher warns earlier.", { default: "50%", type: "number" }),
  }),
});

const cutoffs = ({ notify, calendar, labels }) => ({
  task: text("Task", "The one to watch.", tasks),
  flow: list("Or a flow", "Its tasks in order, one on each line.", tasks),
  time: text("Due at", "A time on each day.", { placeholder: "HH:MM" }),
  cron: text("Or cron", "For several due times."),
  max_duration: text("Or within", "A time from the flow's start, such as 2h."),
  warning: text("Warn ahead", "From 1m to 6h; no warning by default."),
  notify,
  owner: labels.owner,
  enabled: flag("Enabled", "A disabled cut-off is a draft.", true),
  description: labels.description,
  ...grouped("Days and time zone", { calendar, timezone: zone("Time zone", "The service's by default.") }),
  ...grouped("Arrivals and notification", {
    activity: oneOf(
      "What counts",
      "What stops a task's timer.",
      { outgoing: "Its successful end", incoming: "Its start", any: "Its start or any end" },
      "outgoing",
    ),
    instances: whole("Arrivals", "How many are expected.", { default: 1 }),
    ignore_excess: flag("Ignore further ones", "Otherwise they give an overflow.", true),
    max_advance: text("Earliest arrival", "How early one may be, from 1h to 24h."),
    notifications: flag("Send alerts", "Otherwise events are only recorded.", true),
  }),
});

const analyses = ({ notify, labels }) => ({
  source: text("Source table", "Any table, another analysis's too.", tables),
  partition_by: list("Partition by", "Columns whose values each get their own windows."),
  enabled: flag("Enabled", "Disabled, it keeps its results and catches up later.", true),
  trigger: text("Trigger", null, {
    discriminator: {
      propertyName: "kind",
      mapping: Object.fromEntries(Object.keys(TRIGGERS).map((kind) => [kind, `#/$defs/${kind}`])),
    },
    chooser: { label: "Windows", names: Object.fromEntries(Object.entries(TRIGGERS).map(([kind, [name]]) => [kind, name])) },
  }),
  sql: text("Query", "One SELECT over window_rows, the rows of one window. Changing it computes all results again.", {
    multiline: true,
    placeholder: "SELECT count(*) AS runs FROM window_rows",
  }),
  description: labels.description,
  ...grouped("Raise an event", {
    event: table("Event", null, {
      when: text("When", "A SQL condition on a result."),
      clear: text("Clear when", "What a result must also meet to recover it."),
      severity: oneOf("Severity", null, plain("critical", "major", "minor", "warning", "info"), "warning"),
      message: text("Message", "With {column} fields."),
      ack: flag("Needs acknowledging", null, false),
      notify,
    }),
  }),
  ...grouped("Rows and results", {
    where: text("Only rows where", "A SQL condition, applied before windows are formed."),
    filter: text("Only results where", "Others are not stored."),
    into: text("Output table", "The analysis's name by default."),
    time: text("Time column", "The table's own by default."),
    merge_shards: flag("Merge shards", "Read the shards of a run as one row.", false),
    empty: flag("Empty windows", "Whether a period without rows is a window too.", false),
    recalculate: flag("Recalculate", "Whether late rows change stored results.", true),
    engine: oneOf("Engine", "Where the query runs.", { local: "Local", tdengine: "Inside TDengine" }, "local"),
    sql_file: text("Query file", "Can be set only in the file itself. Empty it to write the query here."),
    name: text("Display name"),
    categories: list("Categories"),
  }),
  ...grouped("Timing", {
    wait: text("Wait", "For stragglers, before a window is computed.", { default: "0s" }),
    early: text("Provisional results", "How often open windows get them."),
    timestamp: oneOf("Result's time", "It depends on the trigger by default.", {
      start: "The window's start",
      end: "The window's end",
    }),
    timestamp_offset: text("Added to that", null, { default: "0s" }),
    timezone: zone("Time zone", "For days and dates; the service's by default."),
    fill_from: text("Fill from", "Rows before this time are left out."),
    timeout: text("Timeout", "How long the query may run."),
    window: table("The query's range", "The trigger's window by default.", {
      start: text("From", "Such as -1h."),
      end: text("To", null, { default: "0s" }),
    }),
  }),
  ...grouped("Elements", {
    template: text("Template", "Run for each element that has it."),
    children: table("Over their children", null, {
      template: text("Of the template"),
      where: text("Where", "A SQL condition on a child."),
      by: list("Grouped by"),
      snapshot: flag("Snapshot", "Take each child's latest row.", false),
    }),
  }),
});

/** `overridden` has the variable for each key that the environment sets. */
export function schemaOf(kind, config, overridden = {}) {
  const owners = [config.sections.baselines, config.sections.cutoffs].flatMap(Object.values).map(({ owner }) => owner);
  const channels = config.channels.length
    ? `Channels, such as ${config.channels.slice(0, 3).join(", ")}.`
    : "No channel is configured yet.";
  const properties = { baselines, cutoffs, analyses }[kind]({
    notify: list("Notify", channels, { complete: among(() => config.channels) }),
    calendar: text("Calendar", `Only on its days: ${config.calendars.slice(0, 4).join(", ")}.`, {
      complete: among(() => config.calendars),
    }),
    labels: {
      owner: text("Owner", "A person or a team.", {
        complete: among(() => [...new Set(owners.filter((each) => typeof each === "string"))]),
      }),
      description: text("Description", "What it is for.", { long: true }),
    },
  });
  for (const [path, variable] of Object.entries(overridden)) {
    const locked = `Set by ${variable}, which overrides the file.`;
    for (const key of Object.keys(properties))
      if (!path || path.split(".")[0] === key) properties[key] = { ...properties[key], locked };
  }
  return {
    properties,
    $defs: Object.fromEntries(Object.entries(TRIGGERS).map(([name, [, keys]]) => [name, { properties: keys }])),
  };
}
