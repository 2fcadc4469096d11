// The URL of a moment ends in #RECORDING/BRANCH@FRAME.

export function link(recording, branch, frame) {
  return `#${encodeURIComponent(recording)}/${encodeURIComponent(branch)}` + (frame === undefined ? "" : `@${frame}`);
}

// parse returns nothing for the library. A missing frame is undefined.
export function parse(hash) {
  const [, recording, branch, when] = /^#([^/@]+)(?:\/([^@]*))?(?:@(.*))?$/.exec(hash) ?? [];
  if (!recording) return undefined;
  const frame = when === "end" ? Infinity : /^\d+$/.test(when) ? Number(when) : undefined;
  return {recording: decode(recording), branch: decode(branch || "root"), frame};
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare percent sign
  }
}

// thumbnail returns the URL of a picture of whichever frame in a range is quickest to draw.
export const thumbnail = (recording, branch, from, to) =>
  "thumbnail?" + new URLSearchParams({branch: `${recording}/${branch}`, from, to});
