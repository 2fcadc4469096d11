// The URL of a moment ends in #RECORDING/BRANCH@WHEN.

export function link(recording, branch, frame) {
  return `#${encodeURIComponent(recording)}/${encodeURIComponent(branch)}` + (frame === undefined ? "" : `@${frame}`);
}

// parse returns nothing for the library. A missing WHEN is undefined.
export function parse(hash) {
  const [, recording, branch, when] = /^#([^/@]+)(?:\/([^@]*))?(?:@(.*))?$/.exec(hash) ?? [];
  if (!recording) return undefined;
  return {recording: decode(recording), branch: decode(branch || "root"), when: when ? decode(when) : undefined};
}

function decode(text) {
  try {
    return decodeURIComponent(text);
  } catch {
    return text; // typed by hand, with a bare percent sign
  }
}

// thumbnail returns the URL of a picture of whichever frame in a range is quickest to draw.
// The identity keeps caches from taking a branch for an earlier one of its name.
export const thumbnail = (recording, {name, identity}, from, to) =>
  "thumbnail?" + new URLSearchParams({branch: `${recording}/${name}`, from, to, identity});
