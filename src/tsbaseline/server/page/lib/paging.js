// A paged list of the API with its filters, all kept in the URL.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { field, problem, select } from "./parts.js";

const REFRESH_MS = 5000;
const FIRST_PAGE = { offset: null, at: null };

/** Calls `show` only with a value that differs from the last, so that refreshing spares a selection of text. */
export function whenChanged(show) {
  let last;
  return (value) => last === (last = JSON.stringify(value)) || show(value);
}

/** `query()` gives the filters, and `show(items)` shows a page. Put `errors` and `pager` on the page, then await `start()`. */
export function pagedList(context, { path, limit, query, show }) {
  const [errors, pager] = [h("div"), h(".row.end")];
  let asked = 0;

  const showPage = whenChanged(({ items, following, offset, at }) => {
    show(items);
    const go = (text, place) => h("button", { "data-key": text, disabled: !place, onclick: () => turn(place) }, text);
    const newer = offset > limit ? { offset: offset - limit, at } : offset > 0 && FIRST_PAGE;
    const place = items.length > 0 && h("span.muted", `${offset + 1} to ${offset + items.length}`);
    fill(pager, (newer || following) && [place, go("Newer", newer), go("Older", following && { offset: offset + limit })]);
  });
  // Later pages keep the first one's time, so that new rows do not shift them.
  let pinned;
  const turn = (place) => change({ at: pinned, ...place }).then(() => scrollTo(0, 0));

  async function refresh() {
    const [mine, { offset, at }] = [++asked, context.query];
    try {
      const { items, next } = await get(path, { ...query(), limit, offset, at }, context.signal);
      if (mine !== asked) return;
      pinned = at ?? (next && new URLSearchParams(next.split("?")[1]).get("at"));
      fill(errors);
      showPage({ items, following: Boolean(next), offset: Number(offset ?? 0), at, filters: { ...context.query } });
    } catch (error) {
      if (mine === asked && !context.signal.aborted) fill(errors, problem(error));
    }
  }

  const change = (changes) => (context.setQuery({ ...FIRST_PAGE, ...changes }), refresh());
  const setting = (key) => ({ value: context.query[key] ?? "", onchange: ({ target }) => change({ [key]: target.value }) });
  return {
    errors,
    pager,
    start: () => context.every(REFRESH_MS, refresh),
    /** After a change of one's own, which a page that is pinned to an earlier time would not show. */
    reload: () => (context.setQuery({ at: null }), refresh()),
    choice: (label, key, options) => field(label, select(options, setting(key))),
    text: (label, key, placeholder) => field(label, h("input", { type: "search", placeholder, ...setting(key) })),
    flag(label, key) {
      const onchange = ({ target }) => change({ [key]: target.checked });
      return h("label.row", h("input", { type: "checkbox", checked: Boolean(context.query[key]), onchange }), label);
    },
  };
}
