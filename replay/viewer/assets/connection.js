// The socket to the server. Handlers are called by the type of each message.

export function connect(recording, handlers) {
  const url = new URL("socket?" + new URLSearchParams({recording}), location.href);
  url.protocol = url.protocol.replace("http", "ws");
  const socket = new WebSocket(url);
  socket.binaryType = "arraybuffer";
  socket.onclose = () => handlers.closed();
  socket.onmessage = ({data}) => {
    if (typeof data !== "string") return handlers.frame(decodeFrame(data));
    const message = JSON.parse(data);
    handlers[message.type]?.(message);
  };
  return {
    send(message) {
      if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
    },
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
