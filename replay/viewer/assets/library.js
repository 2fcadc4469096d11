// The list of recordings.

import {$, el, setText} from "./dom.js";
import {clock, count, size} from "./format.js";
import {link, thumbnail} from "./moment.js";

export function openLibrary() {
  const closing = new AbortController(), cards = new Map();
  let timer;

  async function refresh() {
    const began = performance.now();
    try {
      const response = await fetch("recordings", {signal: closing.signal});
      if (!response.ok) throw new Error(await response.text());
      show(await response.json());
    } catch (error) {
      if (closing.signal.aborted) return;
      setText($("library-note"), `The recordings cannot be listed: ${error.message}`);
    }
    // Measuring a large store takes a while, and must not keep the server busy.
    timer = setTimeout(refreshIfSeen, Math.max(2000, 10 * (performance.now() - began)));
  }

  function refreshIfSeen() {
    if (document.hidden) timer = setTimeout(refreshIfSeen, 1000);
    else refresh();
  }

  function show(library) {
    showUsage(library);
    const {recordings} = library, names = new Set(recordings.map(r => r.name));
    $("first-steps").hidden = names.size > 0;
    for (const [name, card] of cards) {
      if (!names.has(name) && cards.delete(name)) card.element.remove();
    }
    // Newest first, but cards that are there already stay where they are.
    for (const r of recordings.sort((a, b) => Date.parse(a.written) - Date.parse(b.written))) {
      if (!cards.has(r.name)) $("cards").prepend(cards.set(r.name, makeCard(r.name)).get(r.name).element);
      cards.get(r.name).update(r);
    }
    filter();
  }

  function filter() {
    const wanted = $("filter").value.toLowerCase();
    for (const [name, card] of cards) card.element.hidden = !name.toLowerCase().includes(wanted);
    const none = cards.size && [...cards.values()].every(card => card.element.hidden);
    setText($("library-note"), none ? `No recording has “${$("filter").value}” in its name.` : "");
  }

  document.title = "reel";
  $("filter").oninput = filter;
  $("library").hidden = false;
  refresh();
  return {
    close() {
      closing.abort();
      clearTimeout(timer);
      $("library").hidden = true;
      $("cards").replaceChildren();
    },
  };
}

function showUsage({bytes, cap, shared}) {
  const whole = Math.max(cap, bytes, 1);
  $("usage").hidden = false;
  $("usage-own").style.width = `${100 * (bytes - shared) / whole}%`;
  $("usage-shared").style.width = `${100 * shared / whole}%`;
  const used = cap ? `${size(bytes)} of the ${size(cap)} cap` : `${size(bytes)}, with no cap`;
  setText($("usage-text"), `${used} · ${size(shared)} shared between recordings`);
}

function makeCard(name) {
  const image = el("img", {alt: "", loading: "lazy"}), length = el("span", {className: "length"}), badge = el("span");
  const poster = el("div", {className: "poster"}, image, badge, length), facts = el("p"), date = el("p");
  image.onload = image.onerror = event => poster.classList.toggle("blank", event.type === "error");
  const element = el("a", {className: "card", title: name}, poster, el("h2", {}, name), facts, date);
  return {
    element,
    update(r) {
      // A power of two, so that the picture of a growing recording seldom changes.
      const from = 2 ** Math.floor(Math.log2(r.length / 2 + 1)), src = thumbnail(name, {name: r.branch, identity: r.identity}, from, 2 * from);
      element.href = link(name, r.branch, r.live ? undefined : from); // frame 0 has no picture
      if (image.getAttribute("src") !== src) image.src = src;
      badge.className = r.live ? "badge live" : "badge";
      setText(badge, r.live ? "Live" : r.pinned ? "Pinned" : "");
      setText(length, r.states ? count(r.states, "state") : clock(r.length / r.rate));
      setText(facts, [size(r.bytes), count(r.branches, "branch", "branches"), r.machine].filter(Boolean).join(" · "));
      setText(date, new Date(r.written).toLocaleString(undefined, {dateStyle: "medium", timeStyle: "short"}));
    },
  };
}
