// One endoscope view, with the tracked point drawn over it.

import { capitalise, getColour, getElement, getRemSize, setText } from "./dom.js";

const CURSOR_STEPS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
const MARKER_COLOURS = { tracking: "good", inferred: "warning" };

export class VideoView {
  #image;
  #view;
  #isSelectable = false;
  /** The keyboard's cursor, in fractions of the image's size. */
  #cursor = [0.5, 0.5];

  /** `selectTarget(u, v)` takes pixels of the camera's image. Without it, this is the stabilised view. */
  constructor(id, selectTarget) {
    this.panel = getElement(id);
    this.canvas = this.panel.querySelector("canvas");
    this.isStabilised = !selectTarget;
    const selectPoint = (point) => {
      if (!this.#isSelectable || point.some((fraction) => fraction < 0 || fraction > 1)) return;
      selectTarget(...point.map((fraction, axis) => fraction * this.#getSourceSize()[axis] - 0.5));
    };
    this.canvas.onclick = ({ offsetX, offsetY }) => {
      const [left, top, width, height] = this.#getImageBox();
      selectPoint([(offsetX - left) / width, (offsetY - top) / height]);
    };
    this.canvas.onkeydown = (event) => {
      if (event.key === "Enter") selectPoint(this.#cursor);
      const step = CURSOR_STEPS[event.key];
      if (!step) return;
      event.preventDefault();
      const size = event.shiftKey ? 0.002 : 0.02;
      this.#cursor = this.#cursor.map((fraction, axis) => Math.min(Math.max(fraction + size * step[axis], 0), 1));
    };
    new ResizeObserver(() => this.#view && this.#drawView()).observe(this.canvas);
  }

  async decodeImage(blob) {
    const image = await createImageBitmap(blob).catch(() => null);
    this.#image?.close();
    this.#image = image;
    if (image) this.canvas.style.aspectRatio = image.width / image.height;
  }

  render(view, isLive) {
    this.#view = view;
    this.panel.hidden = !view;
    if (!view) return;
    this.#isSelectable = Boolean(isLive && view.is_selectable && !view.is_stale && this.#image);
    this.panel.classList.toggle("selectable", this.#isSelectable);
    const { status = "", confidence } = view.tracker ?? {};
    let note = status in MARKER_COLOURS ? `${capitalise(status)} · confidence ${Math.round(100 * confidence)}%` : "";
    if (this.isStabilised) note = "";
    else setText(this.panel.querySelector("h2 span"), view.is_selectable ? "Endoscope" : "Gesture camera");
    setText(this.panel.querySelector(".note"), view.is_stale ? "" : note);
    this.#drawView();
  }

  #getSourceSize() {
    return this.#view.source_size ?? [this.#image.width, this.#image.height];
  }

  #getImageBox() {
    const { clientWidth, clientHeight } = this.canvas;
    const { width, height } = this.#image ?? { width: 4, height: 3 };
    const scale = Math.min(clientWidth / width, clientHeight / height);
    return [(clientWidth - scale * width) / 2, (clientHeight - scale * height) / 2, scale * width, scale * height];
  }

  #drawView() {
    const { canvas } = this;
    const [pixelWidth, pixelHeight] = [canvas.clientWidth, canvas.clientHeight].map((size) =>
      Math.round(size * devicePixelRatio),
    );
    if (canvas.width !== pixelWidth || canvas.height !== pixelHeight) {
      Object.assign(canvas, { width: pixelWidth, height: pixelHeight });
    }
    const context = canvas.getContext("2d");
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    if (!this.#image) return this.#drawCaption(context, "Unreadable image");
    const [left, top, width, height] = this.#getImageBox();
    const { is_stale: isStale, tracker } = this.#view;
    context.globalAlpha = isStale ? 0.3 : 1;
    context.drawImage(this.#image, left, top, width, height);
    context.globalAlpha = 1;
    if (isStale) return this.#drawCaption(context, "No video");
    const drawAt = ([x, y], ...style) => drawMarker(context, left + x * width, top + y * height, ...style);
    if (tracker?.status in MARKER_COLOURS) {
      const point = tracker.pixel.map((value, axis) => (value + 0.5) / this.#getSourceSize()[axis]);
      const colour = getColour(MARKER_COLOURS[tracker.status]);
      drawAt(this.isStabilised ? [0.5, 0.5] : point, colour, tracker.confidence, tracker.status === "inferred");
    } else if (tracker?.status === "lost") {
      this.#drawCaption(context, "Target lost");
    } else if (tracker) {
      this.#drawCaption(context, this.#isSelectable ? "Click the tissue to select a target" : "No target");
    }
    if (this.#isSelectable && canvas.matches(":focus-visible")) drawAt(this.#cursor, "#fff", 0, false);
  }

  #drawCaption(context, text) {
    const rem = getRemSize();
    Object.assign(context, { font: `700 ${rem}px Roboto, sans-serif`, textAlign: "center", textBaseline: "middle" });
    const [x, width] = [this.canvas.clientWidth / 2, context.measureText(text).width + 1.5 * rem];
    context.fillStyle = getColour("warning");
    context.roundRect(x - width / 2, 0.6 * rem, width, 2 * rem, 0.35 * rem);
    context.fill();
    context.fillStyle = getColour("background");
    context.fillText(text, x, 1.65 * rem);
  }
}

/** Draw a cross-hair, and an arc whose length is the confidence. */
function drawMarker(context, x, y, colour, confidence, isDashed) {
  const radius = 1.1 * getRemSize();
  const path = new Path2D();
  path.arc(x, y, radius, -Math.PI / 2, Math.PI * (2 * confidence - 0.5));
  for (const [dx, dy] of Object.values(CURSOR_STEPS)) {
    path.moveTo(x + 0.35 * radius * dx, y + 0.35 * radius * dy);
    path.lineTo(x + 1.45 * radius * dx, y + 1.45 * radius * dy);
  }
  context.setLineDash(isDashed ? [4, 4] : []);
  for (const [strokeStyle, lineWidth] of [["#000a", 0.28 * radius], [colour, 0.14 * radius]]) {
    Object.assign(context, { strokeStyle, lineWidth });
    context.stroke(path);
  }
}
