// The panel that filters, sorts and pages through all the branches. The timeline shows the same page.

import {$, onChange, setText} from "./dom.js";
import {brief, clock, count, verdictSign} from "./format.js";
import {nearest} from "./header.js";
import {highlight, row} from "./rows.js";
import {pageSize} from "./view.js";

// showList returns the function that brings the panel up to date.
export function showList(deck) {
  const {view} = deck, list = $("list");
  const choose = changes => {
    view.choose({first: 0, where: $("where").value.trim(), sort: $("sort").value.trim(), ...changes});
    $("reverse").ariaPressed = view.choice.reverse;
    list.scrollTop = 0;
  };
  $("list-form").onchange = () => choose();
  $("list-form").onsubmit = event => {
    event.preventDefault();
    choose();
  };
  $("reverse").onclick = () => choose({reverse: !view.choice.reverse});
  $("page-back").onclick = () => choose({first: deck.info.page.first - pageSize});
  $("page-on").onclick = () => choose({first: deck.info.page.first + pageSize});

  const go = name => deck.pauseAt(nearest(deck, name), name);
  let names, listed;
  const showFacts = onChange(facts => facts.forEach(([name, fact], i) => {
    setText(list.children[i].querySelector("span"), name);
    setText(list.children[i].querySelector("small"), fact);
  }));
  return () => {
    const {info, info: {page, rate}} = deck;
    highlight(list, names?.indexOf(deck.branch));
    if (info === listed) return;
    listed = info;
    // Rows stay while only their facts change, so that one under the pointer can be clicked.
    if (JSON.stringify(names) !== JSON.stringify(page.names)) {
      list.replaceChildren(...page.names.map(name => row({name, fact: ""}, () => go(name))));
    }
    names = page.names;
    showFacts(names.map((name, i) => {
      const b = deck.tree.branches.get(name) ?? {frames: 0}, key = page.keys[i];
      return [name + verdictSign(b), [typeof key === "number" ? brief(key) : key, clock(b.frames / rate)].filter(Boolean).join(" · ")];
    }));
    highlight(list, names.indexOf(deck.branch));
    setText($("list-note"), page.mistake ?? describe(page, info.total));
    $("list-note").className = page.mistake ? "mistake" : "";
    $("page-back").hidden = $("page-on").hidden = page.matched <= pageSize;
    $("page-back").disabled = page.first === 0;
    $("page-on").disabled = page.first + pageSize >= page.matched;
  };
}

function describe({first, names, matched}, total) {
  const all = count(total, "branch", "branches");
  if (!matched) return `The filter matches none of ${all}.`;
  const part = matched > names.length ? `${brief(first + 1)} to ${brief(first + names.length)} of ` : "";
  return matched === total ? part + all : `${part}${brief(matched)} that match, of ${all}`;
}
