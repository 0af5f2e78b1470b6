// What surrounds every view: the header, the banners about the service, and signing in.

import { keepToken, mayChange, session } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { card, field, problem, select } from "./lib/parts.js";
import { browserZone, chooseZone, clock, zone } from "./lib/times.js";

const THEME = "tsbaseline theme";
// A label, and the first parts of the paths that belong to it.
const SECTIONS = [
  ["Overview", "", "baselines", "cutoffs", "tasks"],
  ["Alerts", "events"],
  ["Analyses", "analyses"],
  ["SQL", "sql"],
  ["Reports", "reports"],
  ["Pipelines", "pipelines"],
  ["Manage", "manage"],
];

const applyTheme = () => (document.documentElement.style.colorScheme = localStorage.getItem(THEME) ?? "light dark");
applyTheme();

export function showHeader(section, showAgain) {
  const { caller } = session;
  const choosing = (label, options, value, keep) =>
    select(options, { value, "aria-label": label, title: label, "data-key": label, onchange: ({ target }) => (keep(target.value), showAgain()) });
  const signOut = () => (keepToken(null), (session.caller = null), showBanners(null), showAgain());
  const themes = [["light dark", "Auto"], ["light", "Light"], ["dark", "Dark"]];
  fill(
    document.getElementById("top"),
    h("button.skip", { onclick: () => document.getElementById("view").focus() }, "Skip to the content"),
    h("a.brand", { href: "#/", "data-key": "brand" }, h("img", { src: "page/icon.svg", alt: "" }), "tsbaseline"),
    caller && [
      h("nav", { "aria-label": "Sections" }, SECTIONS.map(([label, ...paths]) => h("a", { href: `#/${paths[0]}`, "aria-current": paths.includes(section) && "page" }, label))),
      h(
        ".row.tools",
        choosing("Time zone", [...new Set([zone(), caller.timezone, browserZone, "UTC"])], zone(), chooseZone),
        choosing("Theme", themes, localStorage.getItem(THEME) ?? "light dark", (value) => (localStorage.setItem(THEME, value), applyTheme())),
        h("span.muted.who", caller.name, !mayChange() && " (read only)"),
        h("button.quiet", { onclick: signOut }, "Sign out"),
      ),
    ],
  );
}

let shownBanners;

export function showBanners(health) {
  const lost = session.lostSince && `No answer from the service since ${clock(session.lostSince + session.clockAhead)}. What you see may be out of date; trying again.`;
  const texts = lost ? [lost] : (health?.problems ?? []).slice(0, 3);
  document.body.classList.toggle("lost", Boolean(lost));
  // A screen reader would read them out on every look.
  if (shownBanners === (shownBanners = texts.join())) return;
  fill(document.getElementById("banners"), texts.map((text) => h(lost ? ".notice.bad" : ".notice.warn", text)));
}

export function signIn(showAgain) {
  function onsubmit(event) {
    event.preventDefault();
    const { token, remember } = Object.fromEntries(new FormData(event.target));
    keepToken(token.trim(), Boolean(remember));
    session.refusal = null;
    showAgain();
  }
  const input = h("input", { name: "token", type: "password", required: true, pattern: "\\s*[!-~]+\\s*", autocomplete: "current-password" });
  queueMicrotask(() => input.focus());
  const form = h(
    "form.stack",
    { onsubmit },
    session.refusal && problem(session.refusal),
    field("Token", input, "One with the scope read or admin. The first is in tsbaseline.token, beside the configuration."),
    h("label.row", h("input", { name: "remember", type: "checkbox", checked: true }), "Stay signed in on this device"),
    h("button.primary", "Sign in"),
  );
  return h(".sign-in", card("Sign in", form));
}
