// The dependency graph, as the service has laid it out. Drag, pinch, Ctrl-wheel or the keys move it.

import { fill, h, svg } from "../../lib/dom.js";
import { length } from "../../lib/times.js";
import { clockOf, isDone, stateBadge, stateTone } from "./words.js";

const [WIDTH, HEIGHT, LAYER, ROW, MARGIN] = [184, 42, 228, 56, 16];
const LONGEST_NAME = 21;
const LEAST_READABLE = 0.85;
const CORNERS = { success: 21, skipped: 21, running: 8, pending: 8, queued: 8 };
const ARROWS = { ArrowLeft: [60, 0], ArrowRight: [-60, 0], ArrowUp: [0, 60], ArrowDown: [0, -60] };

export function graphCard({ change }) {
  const camera = { x: 0, y: 0, scale: 1 };
  const pointers = new Map();
  let [size, middle, dragged, isMoved] = [null, null, 0, false];
  const [scene, about, counts] = [svg("g"), h("p.muted"), h(".row")];
  const label = "Dependency graph. Arrows move it, plus and minus zoom";
  const canvas = svg(
    "svg.graph",
    { tabindex: 0, role: "group", "aria-label": label, onkeydown, onwheel, onpointerdown, onpointermove },
    scene,
  );
  for (const name of ["pointerup", "pointercancel", "pointerleave"])
    canvas.addEventListener(name, (event) => pointers.delete(event.pointerId));
  canvas.addEventListener(
    "focusin",
    ({ target }) => target !== canvas && target.matches(":focus-visible") && centre(target.place),
  );
  const tool = (text, name, onclick) => h("button", { "aria-label": name, onclick }, text);
  const tools = h(
    ".row",
    tool("−", "Zoom out", () => zoom(0.8)),
    tool("+", "Zoom in", () => zoom(1.25)),
    tool("Fit", "Fit", () => ((isMoved = true), fit(0))),
  );
  const element = h("section.card", h(".heading", h("div", h("h2", "Dependencies"), about), tools), canvas, counts);

  const look = () => scene.setAttribute("transform", `translate(${camera.x} ${camera.y}) scale(${camera.scale})`);
  const pan = (dx, dy) => ((isMoved = true), (camera.x += dx), (camera.y += dy), look());

  function zoom(factor, x = canvas.clientWidth / 2, y = canvas.clientHeight / 2) {
    const applied = Math.min(2.5, Math.max(0.04, camera.scale * factor)) / camera.scale;
    camera.scale *= applied;
    pan((x - camera.x) * (1 - applied), (y - camera.y) * (1 - applied));
  }

  /** As near the middle as leaves no needless blank. */
  function centre(place) {
    for (const [axis, room, extent] of [
      ["x", canvas.clientWidth, size.x],
      ["y", canvas.clientHeight, size.y],
    ]) {
      const spare = room - extent * camera.scale;
      camera[axis] = spare >= 0 ? spare / 2 : Math.min(0, Math.max(spare, room / 2 - place[axis] * camera.scale));
    }
    look();
  }

  function fit(least) {
    camera.scale = Math.max(least, Math.min(1, canvas.clientWidth / size.x, canvas.clientHeight / size.y));
    centre(middle);
  }

  function onkeydown(event) {
    const factor = { "+": 1.25, "=": 1.25, "-": 0.8 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(factor || ARROWS[event.key])) return;
    event.preventDefault();
    factor ? zoom(factor) : pan(...ARROWS[event.key]);
  }

  function onwheel(event) {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    const { left, top } = canvas.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY / 300), event.clientX - left, event.clientY - top);
  }

  function onpointerdown(event) {
    pointers.set(event.pointerId, event);
    dragged = 0;
  }

  function onpointermove(event) {
    const before = pointers.get(event.pointerId);
    if (!before) return;
    const other = [...pointers.values()].find((each) => each !== before);
    const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY);
    pointers.set(event.pointerId, event);
    dragged += apart(event, before);
    other
      ? zoom(apart(event, other) / (apart(before, other) || 1))
      : pan(event.clientX - before.clientX, event.clientY - before.clientY);
  }

  function show(data) {
    if ((element.hidden = !data.graph.nodes.length)) return;
    const places = new Map(
      data.graph.nodes.map(({ id, x, y }) => [
        Number(id),
        { x: MARGIN + x * LAYER + WIDTH / 2, y: MARGIN + y * ROW + HEIGHT / 2 },
      ]),
    );
    const after = new Map(data.critical_path.map((id, index, path) => [id, path[index + 1]]));
    const edges = data.edges.toSorted(([a, b], [c, d]) => (after.get(a) === b) - (after.get(c) === d));
    const select = (task) => dragged < 5 && change({ task: task.task });
    fill(
      scene,
      edges.map(([from, to]) => edge(places.get(from), places.get(to), after.get(from) === to)),
      [...places].map(([id, place]) =>
        node(data, data.byId.get(id), place, after.has(id), (task, isKey) => ((dragged *= !isKey), select(task))),
      ),
    );
    const part = data.whole
      ? "Every task"
      : `The critical path and its nearest neighbours, ${places.size} tasks. Choose one to see more of its own`;
    about.textContent = `${part}. Drag to move; Ctrl and the wheel zoom.`;
    fill(
      counts,
      Object.entries(data.states)
        .sort()
        .map(([state, count]) => stateBadge(state, `${count.toLocaleString("en")} ${state}`)),
    );
    const before = size;
    size = { x: (data.graph.width - 1) * LAYER + WIDTH + 2 * MARGIN, y: (data.graph.height - 1) * ROW + HEIGHT + 2 * MARGIN };
    middle = places.get(data.selected.id) ?? { x: 0, y: 0 };
    canvas.setAttribute("height", Math.min(440, Math.max(120, size.y)));
    if (!isMoved) fit(LEAST_READABLE);
    else if (before.x !== size.x || before.y !== size.y) centre(middle);
  }
  return { element, show };
}

function edge(from, to, isCritical) {
  const [start, end] = [from.x + WIDTH / 2, to.x - WIDTH / 2 - 1];
  const half = (start + end) / 2;
  return svg(`path.edge${isCritical ? ".critical" : ""}`, {
    d: `M${start} ${from.y}C${half} ${from.y} ${half} ${to.y} ${end} ${to.y}m-6 -4l6 4l-6 4`,
  });
}

function node(data, task, place, isCritical, select) {
  const [{ name, shape }, letters] = [stateTone(task.state), [...task.task]];
  const short =
    letters.length > LONGEST_NAME ? `${letters.slice(0, 6).join("")}…${letters.slice(7 - LONGEST_NAME).join("")}` : task.task;
  const note = `${task.state} · ${isDone(task) ? clockOf(data)(task.end) : `slack ${length(task.slack_s)}`}`;
  const attributes = {
    transform: `translate(${place.x - WIDTH / 2} ${place.y - HEIGHT / 2})`,
    tabindex: 0,
    role: "button",
    "data-key": `node ${task.id}`,
    "aria-current": task === data.selected && "true",
    onclick: () => select(task, false),
    onkeydown: (event) => ["Enter", " "].includes(event.key) && (event.preventDefault(), select(task, true)),
  };
  const made = svg(
    `g.node.${name}.is-${task.state}${isCritical ? ".critical" : ""}`,
    attributes,
    svg("title", `${task.task}: ${note}`),
    svg("rect", { width: WIDTH, height: HEIGHT, rx: CORNERS[task.state] ?? 0 }),
    svg("text.shape", { x: 18, y: 26 }, shape),
    svg("text.name", { x: 32, y: 18 }, short),
    svg("text.note", { x: 32, y: 33 }, note),
  );
  return Object.assign(made, { place });
}
