// The socket to the server. Handlers are called by the type of each message, and an ask gets its own answer.

const maxMessage = 4096; // bytes, past which the server hangs up

export function connect(recording, view, handlers) {
  const url = new URL("socket?" + new URLSearchParams({recording, view: JSON.stringify(view)}), location.href);
  const awaited = new Map();
  let asked = -1; // IDs from -1 up are the deck's
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onclose = () => {
    for (const settle of awaited.values()) settle({error: "the connection to the viewer is lost"});
    handlers.closed();
  };
  socket.onmessage = ({data}) => {
    if (typeof data !== "string") return handlers.frame(decodeFrame(data));
    const message = JSON.parse(data), settle = awaited.get(message.id);
    if (awaited.delete(message.id)) settle({error: message.text, ...message});
    else handlers[message.type]?.(message);
  };
  // send returns why a message could not be sent, if it was not.
  function send(message) {
    const json = JSON.stringify(message);
    if (socket.readyState !== WebSocket.OPEN) return "the connection to the viewer is lost";
    if (new TextEncoder().encode(json).length > maxMessage) return "that is longer than the limit of 4 KiB";
    socket.send(json);
  }
  return {
    send,
    ask: message => new Promise((resolve, reject) => {
      const unsent = send({...message, id: --asked});
      if (unsent) return reject(new Error(unsent));
      awaited.set(asked, ({result, error}) => error ? reject(new Error(error)) : resolve(result));
    }),
    close() {
      socket.onclose = socket.onmessage = null;
      if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
      else socket.close();
    },
  };
}

const text = new TextDecoder();

function decodeFrame(data) {
  const length = new DataView(data).getUint32(0, true);
  const frame = JSON.parse(text.decode(new Uint8Array(data, 4, length)));
  frame.pixels = new Uint8ClampedArray(data, 4 + length, 4 * frame.width * frame.height);
  frame.samples = new Int16Array(data, 4 + length + frame.pixels.length);
  return frame;
}
