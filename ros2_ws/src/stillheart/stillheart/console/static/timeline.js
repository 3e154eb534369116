// The time slider of a recording, with its stops, gestures and engaged intervals.

import { createElement, formatName, getElement, setText } from "./dom.js";

export class Timeline {
  time = 0;
  #isPlaying = true;
  #updateTime = performance.now();

  constructor({ duration, stops, gestures, engagements }) {
    this.duration = duration;
    const setExtent = (element, start, end) => {
      element.style.left = `${(100 * start) / duration}%`;
      if (end !== undefined) element.style.width = `${(100 * (end - start)) / duration}%`;
      return element;
    };
    for (const { start, end, label, name } of gestures) {
      const element = Object.assign(createElement("span", "", label), { title: name });
      getElement("gestures").append(setExtent(element, start, end));
    }
    for (const { start, end } of engagements) {
      getElement("engagements").append(setExtent(createElement("span"), start, end));
    }
    for (const { time, arm, reason } of stops) {
      const button = createElement("button", time > 0.85 * duration ? "late" : "", `■ ${formatName(reason)}`);
      button.title = `${arm} stopped at ${time.toFixed(2)} s`;
      button.onclick = () => this.#seek(Math.min(time + 0.1, duration));
      getElement("stops").append(setExtent(button, time));
    }
    const slider = getElement("slider");
    slider.max = duration;
    slider.oninput = () => this.#seek(slider.valueAsNumber);
    getElement("play").onclick = () => this.#setPlaying(!this.#isPlaying);
    addEventListener("keydown", (event) => {
      if (event.key !== " " || event.target instanceof HTMLButtonElement) return;
      event.preventDefault();
      this.#setPlaying(!this.#isPlaying);
    });
    getElement("timeline").hidden = false;
  }

  /** Return the playback position, s. */
  advanceTime() {
    const now = performance.now();
    if (this.#isPlaying) {
      this.time = Math.min(this.time + Math.min((now - this.#updateTime) / 1000, 1), this.duration);
      getElement("slider").value = this.time;
      if (this.time === this.duration) this.#setPlaying(false);
    }
    this.#updateTime = now;
    setText(getElement("clock"), `${this.time.toFixed(1)} / ${this.duration.toFixed(1)} s`);
    return this.time;
  }

  #seek(time) {
    this.#setPlaying(false);
    getElement("slider").value = this.time = time;
  }

  #setPlaying(isPlaying) {
    if (isPlaying && this.time >= this.duration) this.time = 0;
    this.#isPlaying = isPlaying;
    setText(getElement("play"), isPlaying ? "Pause" : "Play");
  }
}
