// Numbers as people read them.

export const clamp = (n, low, high) => Math.max(low, Math.min(n, high));

export function clock(seconds, decimals = 0) {
  const unit = 10 ** decimals, ticks = Math.floor(seconds * unit + 1e-6), whole = Math.floor(ticks / unit);
  const two = n => String(n).padStart(2, "0");
  const minutes = Math.floor(whole / 60);
  const start = minutes < 60 ? minutes : `${Math.floor(minutes / 60)}:${two(minutes % 60)}`;
  return `${start}:${two(whole % 60)}` + (decimals ? "." + String(ticks % unit).padStart(decimals, "0") : "");
}

export function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 4), n = bytes / 1024 ** power;
  return `${Number(n.toFixed(n < 100 ? 1 : 0))} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export const count = (n, one, many = one + "s") => `${n.toLocaleString("en")} ${n === 1 ? one : many}`;

export const hex = (n, digits) => n.toString(16).padStart(digits, "0");

export const sentence = text => /[.!?…]$|\n/.test(text) ? text : text + ".";

export const verdictSign = ({verified}) => !verified ? "" : verified.sound ? " ✓" : " ✗";

// brief writes a number with no more digits than can be read at a glance.
export const brief = n => Number.isInteger(n) && Math.abs(n) < 1e15 ? n.toLocaleString("en") : String(Number(n.toPrecision(6)));
