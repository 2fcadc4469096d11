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

// drag follows the main pointer from a press on an element until its release.
export function drag(element, {start, move, end}) {
  element.addEventListener("pointerdown", event => {
    if (event.button !== 0) return;
    element.setPointerCapture(event.pointerId);
    (start ?? move)(event);
  });
  element.addEventListener("pointermove", event => element.hasPointerCapture(event.pointerId) && move?.(event));
  for (const type of ["pointerup", "pointercancel"]) element.addEventListener(type, () => end?.());
}
