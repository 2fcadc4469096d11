// The bodies and queries of a machine that can be looked into, listed and drawn over its picture.

import {$, el, onChange, setText, surface} from "./dom.js";

// showWorld returns the function that brings the panel up to date.
export function showWorld(deck, place) {
  let chosen; // a body's ordinal

  function draw() {
    const {world, width, height} = deck.shown ?? {}, canvas = $("overlay");
    canvas.hidden = !world;
    if (!world) return;
    Object.assign(canvas.style, {left: `${place.left}px`, top: `${place.top}px`, width: `${place.width}px`, height: `${place.height}px`});
    const g = surface(canvas, place.width, place.height);
    const at = width ? ([x, y]) => [x * place.width / width, y * place.height / height] : fitWorld(world, place);
    const which = $("draw-queries").value;
    for (const body of world.bodies) {
      if (body.ordinal === chosen || $("draw-bodies").checked || !width) drawBody(g, at, body, body.ordinal === chosen);
    }
    world.queries.forEach((query, i) => (which === "all" || which === String(i)) && drawQuery(g, at, query, which !== "all"));
  }
  place.onchange = $("draw-bodies").onchange = $("draw-queries").onchange = draw;
  deck.on("frame", draw);

  // Without a picture there is no frame of reference but all that has been seen.
  const seen = {left: Infinity, top: Infinity, right: -Infinity, bottom: -Infinity};
  function fitWorld({bodies}, {width, height}) {
    for (const {bounds: [[left, top], [right, bottom]]} of bodies) {
      Object.assign(seen, {
        left: Math.min(seen.left, left), top: Math.min(seen.top, top),
        right: Math.max(seen.right, right), bottom: Math.max(seen.bottom, bottom),
      });
    }
    const scale = 0.9 * Math.min(width / (seen.right - seen.left || 1), height / (seen.bottom - seen.top || 1));
    return ([x, y]) => [width / 2 + (x - (seen.left + seen.right) / 2) * scale, height / 2 + (y - (seen.top + seen.bottom) / 2) * scale];
  }

  const listQueries = onChange(labels => {
    const select = $("draw-queries"), was = select.value;
    while (select.length < labels.length + 2) select.add(el("option", {value: select.length - 2}));
    // A query that this frame lacks stays listed while it is the chosen one.
    [...select.options].slice(2).forEach((option, i) => {
      option.hidden = i >= labels.length && option.value !== was;
      if (i < labels.length) setText(option, `${i + 1}. ${labels[i]}`);
    });
  });

  function update() {
    const {bodies, queries} = deck.shown.world, table = $("bodies");
    listQueries(queries.map(q => q.label));
    while (table.rows.length > bodies.length) table.deleteRow(-1);
    bodies.forEach(({ordinal, kind, position, velocity}, i) => {
      const values = [String(ordinal), kind, ...position.map(n => n.toFixed(1)), ...velocity.map(n => n.toFixed(2).replace(/^-(?=0.00)/, ""))];
      const row = table.rows[i] ?? table.insertRow();
      values.forEach((value, column) => setText(row.cells[column] ?? row.insertCell(), value));
      row.classList.toggle("chosen", ordinal === chosen);
    });
  }
  $("bodies").onclick = ({target}) => {
    const ordinal = deck.shown.world.bodies[target.closest("tr")?.sectionRowIndex]?.ordinal;
    chosen = ordinal === chosen ? undefined : ordinal;
    update();
    draw();
  };
  return update;
}

function drawBody(g, at, {ordinal, kind, bounds}, chosen) {
  const [[left, top], [right, bottom]] = bounds.map(at);
  g.strokeStyle = g.fillStyle = chosen ? "#5ad19a" : "#ffffffa0";
  g.lineWidth = chosen ? 2 : 1;
  g.strokeRect(left, top, right - left, bottom - top);
  g.font = "11px system-ui, sans-serif";
  g.fillText(chosen ? `${ordinal} ${kind}` : ordinal, left, top - 4);
}

function drawQuery(g, at, {label, from, to, hits}, alone) {
  g.strokeStyle = g.fillStyle = hits.length ? "#ffc555" : alone ? "#6ea8ff" : "#6ea8ff90";
  g.lineWidth = alone ? 2 : 1;
  g.beginPath();
  g.moveTo(...at(from));
  g.lineTo(...at(to));
  g.stroke();
  for (const hit of hits) {
    g.beginPath();
    g.arc(...at(hit.at), 3, 0, 2 * Math.PI);
    g.fill();
  }
  if (!alone) return;
  const [x, y] = at(to);
  g.font = "12px system-ui, sans-serif";
  g.fillText(label + hits.map(hit => ` → ${hit.body}`).join(""), x + 6, y - 6);
}
