// The way back to a moment once the viewer has another URL. The page that refuses an old
// token holds this file inline, so it imports nothing.

export function comebackForm() {
  const make = (tag, properties) => Object.assign(document.createElement(tag), properties);
  const form = make("form", {className: "comeback"});
  const field = make("input", {type: "url", required: true, pattern: "https?://.*", placeholder: "Paste its new URL", ariaLabel: "The viewer's new URL"});
  form.append(field, make("button", {className: "primary", textContent: location.hash ? "Return to this moment" : "Open"}));
  form.onsubmit = event => {
    event.preventDefault();
    const url = new URL(field.value);
    url.hash = location.hash;
    if (url.href === location.href) location.reload();
    else location.assign(url);
  };
  return form;
}
