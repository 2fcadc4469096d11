// Reads the answers of the routes that send lines of JSON while they work.

// readLines calls take with each line. It fails with the server's error, or when the signal aborts.
export async function readLines(route, parameters, signal, take) {
  const response = await fetch(`${route}?${new URLSearchParams(parameters)}`, {signal});
  if (!response.ok) throw new Error(await response.text());
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done;) {
    const lines = (rest + part.value).split("\n");
    rest = lines.pop();
    for (const line of lines.map(text => JSON.parse(text))) {
      signal.throwIfAborted();
      if (line.error) throw new Error(line.error);
      take(line);
    }
  }
}

// How long a question about a growing branch rests before it asks for the newest frames, in milliseconds.
export const liveRest = 500;
