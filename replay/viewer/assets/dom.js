// Builds and updates elements. Strings only ever become text, never markup.

export const $ = id => document.getElementById(id);

export function el(tag, properties = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// setText leaves an element alone if it is right already, which spares a layout.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// onChange returns a function that calls render only with a value unlike the last.
export function onChange(render) {
  let last;
  return value => {
    const key = JSON.stringify(value);
    if (key !== last) render(value);
    last = key;
  };
}

// surface clears a canvas at the screen's resolution, to be drawn on in CSS pixels.
export function surface(canvas, width, height) {
  const [w, h] = [width, height].map(n => Math.round(n * devicePixelRatio));
  if (canvas.width !== w || canvas.height !== h) Object.assign(canvas, {width: w, height: h});
  const g = canvas.getContext("2d");
  g.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
  g.clearRect(0, 0, width, height);
  return g;
}

// How far a finger moves, in pixels, before that is no tap.
const slop = 8;

// drag follows the main pointer from a press on an element until its release. Where the browser
// may take a finger for scrolling, patient holds the start back until it is a tap, or goes sideways.
export function drag(element, {start, move, end, patient}) {
  let held; // the press of a finger that has yet to show what it means
  const begin = event => {
    held = undefined;
    (start ?? move)(event);
  };
  element.addEventListener("pointerdown", event => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    const {type, target, clientX, clientY, offsetX, offsetY} = event; // whose offsets may not outlast it
    if (patient && event.pointerType === "touch") held = {type, target, clientX, clientY, offsetX, offsetY};
    else begin(event);
  });
  element.addEventListener("pointermove", event => {
    if (!element.hasPointerCapture(event.pointerId)) return;
    if (held && Math.abs(event.clientX - held.clientX) > Math.max(slop, Math.abs(event.clientY - held.clientY))) begin(held);
    if (!held) move?.(event);
  });
  element.addEventListener("pointerup", event => {
    if (held && Math.abs(event.clientY - held.clientY) <= slop) begin(held);
    held = undefined;
    end?.();
  });
  element.addEventListener("pointercancel", () => {
    held = undefined;
    end?.();
  });
}
