// A window on RAM, with the bytes that the frame changed marked.

import {$, drag, el, onChange, setText} from "./dom.js";
import {clamp, hex, size} from "./format.js";

const columns = 16, rows = 16, parts = 128;

// showRAM returns the function that brings the panel up to date.
export function showRAM(deck, plots) {
  const addresses = [], cells = [];
  let sought; // the byte that was last gone to: {region, offset}
  for (let row = 0; row < rows; row++) {
    addresses.push(el("span", {className: "address"}));
    for (let column = 0; column < columns; column++) cells.push(el("span"));
    $("hex").append(addresses[row], ...cells.slice(-columns));
  }

  function look(region, offset) {
    const last = Math.max(0, Math.ceil(deck.shown.ram.regions[region].size / columns) - 4);
    deck.look({region, offset: columns * clamp(Math.floor(offset / columns), 0, last)});
  }
  function seekByte(region, offset) {
    sought = {region, offset};
    look(region, offset);
  }
  const scroll = lines => look(deck.ram.region, deck.ram.offset + lines * columns);
  $("ram-up").onclick = () => scroll(-rows / 2);
  $("ram-down").onclick = () => scroll(rows / 2);
  $("region").onchange = ({target}) => look(target.selectedIndex, 0);
  $("address").onkeydown = ({key, target}) => {
    if (key !== "Enter") return;
    const place = locate(deck.shown.ram, target.value);
    target.setCustomValidity(place ? "" : "Give a hexadecimal address in RAM, or an offset in this region.");
    if (!target.reportValidity()) return;
    seekByte(...place);
    target.value = "";
    target.blur();
  };
  $("address").oninput = ({target}) => target.setCustomValidity("");
  let wheel = 0;
  $("hex").addEventListener("wheel", event => {
    event.preventDefault();
    wheel += event.deltaY / (event.deltaMode ? 1 : 24);
    const lines = Math.trunc(wheel);
    wheel -= lines;
    if (lines) scroll(lines);
  }, {passive: false});
  // A drag scrolls, and a click watches.
  let grip;
  drag($("hex"), {
    start: ({clientY, target}) => grip = {y: clientY, cell: cells.indexOf(target)},
    move({clientY}) {
      const lines = Math.trunc((grip.y - clientY) / cells[0].offsetHeight);
      if (!lines) return;
      grip = {y: grip.y - lines * cells[0].offsetHeight, cell: -1};
      scroll(lines);
    },
  });
  $("hex").onclick = () => cells[grip?.cell]?.textContent && plots.add(expressionOf(deck.shown.ram, deck.shown.ram.offset + grip.cell));
  drag($("changes"), {
    move({clientX, target, type}) {
      const {region, regions, changed = [], firsts} = deck.shown.ram, {left, width} = target.getBoundingClientRect();
      const at = (clientX - left) / width * parts, away = part => Math.abs(part + 0.5 - at);
      // The parts are narrower than anyone can aim, so a press takes the nearest amber one.
      const [nearest] = changed.filter(part => away(part) <= (type === "pointerdown" ? 2.5 : 0.5)).sort((a, b) => away(a) - away(b));
      if (nearest === undefined) look(region, Math.floor(at) / parts * regions[region].size);
      else seekByte(region, firsts[changed.indexOf(nearest)]);
    },
  });
  $("hex").onpointerover = ({target}) => {
    const i = cells.indexOf(target), {ram} = deck.shown, now = atob(ram.bytes), before = atob(ram.before ?? "");
    target.title = i < 0 || i >= now.length ? "" : `${addressOf(ram, ram.offset + i)}: ${now.charCodeAt(i)}`
      + (before && before[i] !== now[i] ? `, was ${before.charCodeAt(i)}` : "") + ". Click to plot it.";
  };

  const listRegions = onChange(regions => $("region").replaceChildren(...regions.map(r => el("option", {}, `${r.name} (${size(r.size)})`))));
  return () => {
    const {ram} = deck.shown, now = atob(ram.bytes), before = atob(ram.before ?? "");
    listRegions(ram.regions);
    if ($("region").selectedIndex !== ram.region) $("region").selectedIndex = ram.region;
    addresses.forEach((element, row) => setText(element, row * columns < now.length ? addressOf(ram, ram.offset + row * columns) : ""));
    cells.forEach((cell, i) => {
      setText(cell, i < now.length ? hex(now.charCodeAt(i), 2) : "");
      const kind = (before && before[i] !== now[i] ? "changed" : now[i] === "\0" ? "zero" : "")
        + (sought?.region === ram.region && sought.offset === ram.offset + i ? " sought" : "");
      if (cell.className !== kind) cell.className = kind;
    });
    drawChanges(ram, now.length);
  };
}

function addressOf({regions, region}, offset) {
  const {address, size} = regions[region], digits = Math.max(4, (BigInt(address) + BigInt(size) - 1n).toString(16).length);
  return hex(BigInt(address) + BigInt(offset), digits);
}

// expressionOf returns the expression for a byte: by its address, unless an earlier region has that too.
function expressionOf(ram, offset) {
  const address = addressOf(ram, offset), [region] = locate({...ram, region: 0}, address);
  return region === ram.region ? `u8(0x${address})` : `u8(${JSON.stringify(ram.regions[ram.region].name)}, 0x${hex(offset, 1)})`;
}

// locate reads an address on the bus, or failing that an offset in the present region.
function locate({regions, region}, text) {
  const [, digits] = /^\s*(?:0x|\$)?([\da-f]+)\s*$/i.exec(text) ?? [];
  if (!digits) return undefined;
  const address = BigInt(`0x${digits}`);
  for (const i of [region, ...regions.keys()]) {
    const offset = Number(address - BigInt(regions[i].address));
    if (offset >= 0 && offset < regions[i].size) return [i, offset];
  }
  return address < regions[region].size ? [region, Number(address)] : undefined;
}

function drawChanges({regions, region, offset, changed = []}, length) {
  const g = $("changes").getContext("2d"), scale = parts / regions[region].size;
  g.clearRect(0, 0, parts, 1);
  g.fillStyle = "#b8892e";
  for (const part of changed) g.fillRect(part, 0, 1, 1);
  g.fillStyle = "#ffffff80";
  g.fillRect(Math.floor(offset * scale), 0, Math.ceil(length * scale), 1);
}
