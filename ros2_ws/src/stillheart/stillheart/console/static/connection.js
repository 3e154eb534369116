// The WebSocket to the console's server. protocol.py defines the messages.

const RECONNECT_DELAY_MS = 400;

export class Connection {
  #socket;

  /** `handlers` has onDescription, onFrame, onReply and onClose. */
  constructor(handlers) {
    this.handlers = handlers;
    this.#connect();
  }

  get isOpen() {
    return this.#socket.readyState === WebSocket.OPEN;
  }

  /** Return whether the request was sent. Nothing is queued: a command must not run later than it was given. */
  sendRequest(request) {
    if (this.isOpen) this.#socket.send(JSON.stringify(request));
    return this.isOpen;
  }

  #connect() {
    this.#socket = new WebSocket(new URL("socket", document.baseURI).href.replace("http", "ws"));
    this.#socket.binaryType = "arraybuffer";
    this.#socket.onmessage = ({ data }) => {
      if (typeof data !== "string") return this.handlers.onFrame(decodeFrame(data));
      const message = JSON.parse(data);
      return message.type === "reply" ? this.handlers.onReply(message) : this.handlers.onDescription(message);
    };
    this.#socket.onclose = () => {
      this.handlers.onClose();
      setTimeout(() => this.#connect(), RECONNECT_DELAY_MS);
    };
  }
}

function decodeFrame(buffer) {
  let offset = 4 + new DataView(buffer).getUint32(0);
  const frame = JSON.parse(new TextDecoder().decode(buffer.slice(4, offset)));
  frame.images = {};
  for (const [view, size] of Object.entries(frame.image_sizes)) {
    frame.images[view] = new Blob([new Uint8Array(buffer, offset, size)]);
    offset += size;
  }
  return frame;
}
