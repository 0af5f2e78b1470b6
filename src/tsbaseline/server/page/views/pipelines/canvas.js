// The nodes and edges. Positions are the server's layout until a node is moved, and are never saved.

import { post } from "../../lib/api.js";
import { fill, h, svg } from "../../lib/dom.js";
import { empty } from "../../lib/parts.js";

const [WIDTH, HEIGHT, ACROSS, DOWN, MARGIN] = [150, 54, 226, 104, 22];
const [LEAST_ZOOM, DRAG_PIXELS, KEY_PIXELS] = [0.7, 5, 16];
const USAGE = "To connect, drag from a node's dot, or press the dot and then a node. Arrow keys move a node; Delete removes it.";
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

export const faultText = ({ key, message }) => (key ? `${key}: ${message}` : message);
export const columnsText = (columns) => Object.entries(columns ?? {}).map((pair) => pair.join(" ")).join(", ");

function curve(from, to) {
  const bend = Math.max(36, Math.abs(to.x - from.x) / 2);
  return `M${from.x} ${from.y}C${from.x + bend} ${from.y} ${to.x - bend} ${to.y} ${to.x} ${to.y}`;
}

/** Calls `move(dx, dy, event)` while the pointer is dragged, and then `drop(event)`, unless it was only a click. */
function follow(start, move, drop) {
  if (start.button !== 0) return;
  const ended = new AbortController();
  let isDrag = false;
  const listen = (kind, listener) => addEventListener(kind, listener, { signal: ended.signal });
  listen("pointermove", (event) => {
    const [dx, dy] = [event.clientX - start.clientX, event.clientY - start.clientY];
    if ((isDrag ||= Math.hypot(dx, dy) > DRAG_PIXELS)) move(dx, dy, event);
  });
  for (const kind of ["pointerup", "pointercancel"]) listen(kind, (event) => (ended.abort(), isDrag && drop(event)));
}

/**
 * `choose` gets `{ node }`, `{ edge }` or `{}`, and `edit` a list of edits; without `edit` nothing can be changed.
 * `ends(node)` says whether it `takes` and `gives` rows. `places` outlives the canvas.
 */
export function canvas({ choose, edit, ends, places }) {
  const [lines, labels, boxes] = [svg("svg", { "aria-hidden": "true" }), h("div"), h("div")];
  const sheet = h(".sheet", lines, boxes, labels);
  const [hint, blank] = [h("small.muted", { role: "status" }), h("div")];
  const frame = h(".canvas", { role: "group", "aria-label": "Canvas", onkeydown, onclick }, sheet, blank);
  let [design, chosen, linking, laidOut, zoom] = [{ nodes: [], edges: [], problems: [] }, {}, null, null, 1];

  const at = (name) => places.at.get(name) ?? { x: MARGIN, y: MARGIN };
  const outlet = (name) => ({ x: at(name).x + WIDTH, y: at(name).y + HEIGHT / 2 });
  const inlet = (name) => ({ x: at(name).x - 7, y: at(name).y + HEIGHT / 2 });
  const mayLink = (from, node) => node.name !== from && ends(node).takes;

  function link(from) {
    linking = from;
    draw();
  }

  function connect(from, node) {
    if (node && mayLink(from, node)) edit([{ do: "connect", node: from, to: node.name }]);
    link(null);
  }

  function onclick({ target }) {
    if (target === frame || target === sheet) linking ? link(null) : choose({});
  }

  function onkeydown({ key }) {
    if (key === "Escape") linking ? link(null) : choose({});
  }

  function moveTo(name, box, x, y) {
    places.isMoved = true;
    places.at.set(name, { x: Math.max(10, x), y: Math.max(10, y) });
    Object.assign(box.style, { left: `${at(name).x}px`, top: `${at(name).y}px` });
    drawEdges();
  }

  function dragLink(start, from) {
    const band = svg("path.band");
    const stretch = (dx, dy, { clientX, clientY }) => {
      const { left, top } = sheet.getBoundingClientRect();
      band.setAttribute("d", curve(outlet(from), { x: (clientX - left) / zoom, y: (clientY - top) / zoom }));
      lines.append(band);
    };
    follow(start, stretch, ({ type, clientX, clientY }) => {
      const name = type === "pointerup" && document.elementFromPoint(clientX, clientY)?.closest(".node")?.dataset.node;
      connect(from, design.nodes.find((node) => node.name === name));
    });
  }

  function drawNode(node) {
    const { name } = node;
    const faults = design.problems.filter((fault) => fault.node === name);
    let wasDragged = false;
    const onpointerdown = (event) => {
      const { x, y } = at(name);
      wasDragged = false;
      follow(event, (dx, dy) => ((wasDragged = true), moveTo(name, box, x + dx / zoom, y + dy / zoom)), () => {});
    };
    const onclick = ({ detail }) => (wasDragged && detail) || (linking ? connect(linking, node) : choose({ node: name }));
    const onkeydown = (event) => {
      const [dx, dy] = ARROWS[event.key] ?? [];
      if (dx !== undefined) moveTo(name, box, at(name).x + dx * KEY_PIXELS, at(name).y + dy * KEY_PIXELS);
      else if (edit && (event.key === "Delete" || event.key === "Backspace")) edit([{ do: "remove", node: name }]);
      else return;
      event.preventDefault();
    };
    const body = { title: name, "data-key": `node ${name}`, "aria-pressed": `${chosen.node === name}` };
    const port = {
      "aria-label": `Connect from ${name}`,
      "aria-pressed": `${linking === name}`,
      "data-key": `port ${name}`,
      onpointerdown: (event) => dragLink(event, name),
      onclick: () => link(linking === name ? null : name),
    };
    const about = [node.type ?? "no type", !node.type?.endsWith(node.role) && node.role].filter(Boolean).join(" · ");
    const box = h(
      `.node.${node.role ?? "unknown"}${faults.length ? ".faulty" : ""}${linking && mayLink(linking, node) ? ".target" : ""}`,
      { "data-node": name, style: `left:${at(name).x}px;top:${at(name).y}px;width:${WIDTH}px;height:${HEIGHT}px` },
      h("button.body", { ...body, onpointerdown, onclick, onkeydown }, h("strong", name), h("small.muted", about)),
      edit && ends(node).gives && h("button.port", port),
      faults.length > 0 && h(".fault", { title: faults.map(faultText).join("\n") }, h("span", `✕ ${faultText(faults[0])}`)),
    );
    return box;
  }

  function drawEdges() {
    const outputs = new Map(design.nodes.map((node) => [node.name, node.output]));
    const drawn = design.edges.map(([from, to]) => {
      const [start, end, columns] = [outlet(from), inlet(to), outputs.get(from)];
      const isChosen = chosen.edge?.[0] === from && chosen.edge[1] === to;
      const size = columns && Object.keys(columns).length;
      const label = {
        "aria-label": `${from} to ${to}: ${columns ? columnsText(columns) : "columns not known"}`,
        "aria-pressed": `${isChosen}`,
        "data-key": `edge ${from} ${to}`,
        title: columnsText(columns),
        style: `left:${(start.x + end.x) / 2}px;top:${(start.y + end.y) / 2}px`,
        onclick: () => choose({ edge: [from, to] }),
        onkeydown: ({ key }) => edit && (key === "Delete" || key === "Backspace") && edit([{ do: "disconnect", node: from, to }]),
      };
      const head = svg("path.head", { d: `M${end.x - 1} ${end.y - 4.5}l8 4.5l-8 4.5z` });
      const line = svg(isChosen ? "g.chosen" : "g", svg("path", { d: curve(start, end) }), head);
      return [line, h("button.edge", label, columns ? `${size} col${size > 1 ? "s" : ""}` : "?")];
    });
    fill(lines, drawn.map(([line]) => line));
    fill(labels, drawn.map(([, label]) => label));
    const reach = (axis, size) => Math.max(0, ...design.nodes.map((node) => at(node.name)[axis] + size));
    Object.assign(sheet.style, { width: `${reach("x", WIDTH + MARGIN)}px`, height: `${reach("y", DOWN)}px` });
  }

  function draw() {
    const hadFocus = frame.contains(document.activeElement);
    fill(boxes, design.nodes.map(drawNode));
    drawEdges();
    if (hadFocus && !frame.contains(document.activeElement)) boxes.querySelector("button")?.focus();
    fill(blank, !design.nodes.length && empty("Nothing here yet", "Add a source and a sink from above, and connect them."));
    hint.textContent = linking ? `Choose the node that ${linking} flows into. Escape cancels.` : edit ? USAGE : "";
  }

  async function arrange(next) {
    const graph = { nodes: next.nodes.map((node) => node.name), edges: next.edges };
    if (!places.isMoved && laidOut !== JSON.stringify(graph)) {
      const layout = await post("layout", graph).catch(() => null);
      if (layout && next === wanted && !places.isMoved) {
        laidOut = JSON.stringify(graph);
        places.at = new Map(layout.nodes.map(({ id, x, y }) => [id, { x: MARGIN + x * ACROSS, y: MARGIN + y * DOWN }]));
        const width = 2 * MARGIN + (layout.width - 1) * ACROSS + WIDTH;
        sheet.style.zoom = zoom = Math.max(LEAST_ZOOM, Math.min(1, (frame.clientWidth - 2) / width));
      }
    }
    for (const name of graph.nodes.filter((each) => !places.at.has(each))) {
      const taken = graph.nodes.filter((each) => places.at.has(each)).map((each) => at(each).y + DOWN);
      places.at.set(name, { x: MARGIN, y: Math.max(MARGIN, ...taken) });
    }
  }

  let wanted;
  async function show(next, choice) {
    [wanted, chosen] = [next, choice];
    await arrange(next);
    if (next !== wanted) return;
    design = next;
    if (!design.nodes.some((node) => node.name === linking)) linking = null;
    draw();
  }

  function tidy() {
    [places.isMoved, laidOut] = [false, null];
    return show(wanted, chosen);
  }

  return { element: [frame, hint], show, tidy };
}
