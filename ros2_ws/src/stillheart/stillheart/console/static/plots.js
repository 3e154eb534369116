// Error, clearance and latency over time.

import { createElement, getColour, getElement, getRemSize, setText } from "./dom.js";
import { uPlot } from "./lib/uplot.js";

const SUMMARY_DURATION = 2;
const READOUT_PERIOD = 0.25;
const Y_STEPS = [0.1, 1, 10, 100, 1e3, 1e4].flatMap((power) => [power, 2 * power, 5 * power]);
const ARM_STYLES = [{ colour: "good" }, { colour: "second", dashed: true }];

const computeMean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const computeRms = (values) => Math.sqrt(computeMean(values.map((value) => value ** 2)));
const computeMin = (values) => Math.min(...values);
const formatValue = (value) => (Number.isFinite(value) ? value.toFixed(value < 1 ? 2 : value < 20 ? 1 : 0) : "–");

/** Return the tissue's mean position: the best point for a tool that does not move. */
export function computeTissueCentre(samples) {
  const positions = samples.map(({ tissue }) => tissue).filter(Boolean);
  return positions.length ? [0, 1, 2].map((axis) => computeMean(positions.map((each) => each[axis]))) : null;
}

function defineCharts(armNames) {
  const defineArmSeries = (field) =>
    armNames.map((name, index) => ({
      name: armNames.length > 1 ? name : "tool",
      getValue: (sample) => sample[field][index],
      ...ARM_STYLES[index % ARM_STYLES.length],
    }));
  const uncompensated = {
    name: "uncompensated",
    colour: "tissue",
    filled: true,
    getValue: ({ tissue }, centre) => tissue && Math.hypot(...tissue.map((value, axis) => value - centre[axis])),
  };
  const latencies = [
    { name: "tracker", colour: "ready", getValue: (sample) => sample.target_latency },
    { name: "controller", colour: "warning", dashed: true, getValue: (sample) => sample.control_latency },
  ];
  return [
    { title: "Error", unit: "mm RMS", summarise: computeRms, series: [...defineArmSeries("error"), uncompensated] },
    { title: "Clearance", unit: "mm, minimum", summarise: computeMin, series: defineArmSeries("clearance") },
    { title: "Latency", unit: "ms, mean", summarise: computeMean, series: latencies, hasTimeAxis: true },
  ];
}

class Chart {
  constructor(container, definition, duration) {
    Object.assign(this, definition);
    this.readouts = this.series.map(() => createElement("b"));
    const rows = this.series.map(({ name, colour, dashed, filled }, index) => {
      const key = createElement("i", dashed ? "key dashed" : "key");
      key.style.color = getColour(colour);
      if (filled) key.style.cssText += `height: .7rem; border-width: 1px; background: ${getColour(colour)}50`;
      return createElement("p", "", key, name, this.readouts[index]);
    });
    const heading = createElement("h3", "", `${this.title} `, createElement("span", "label", this.unit));
    const area = createElement("div", "chart");
    container.append(createElement("section", "plot", createElement("div", "readout", heading, ...rows), area));
    new ResizeObserver(() => this.#createPlot(area, duration)).observe(area);
  }

  #createPlot(area, duration) {
    const rem = getRemSize();
    const axis = {
      stroke: getColour("muted"),
      font: `${Math.round(0.8 * rem)}px Roboto, sans-serif`,
      grid: { stroke: getColour("line"), width: 1 },
      ticks: { show: false },
      gap: 0.3 * rem,
    };
    const formatTimes = (_, times) => times.map((time) => (this.hasTimeAxis ? (time ? `${time} s` : "now") : ""));
    const options = {
      width: area.clientWidth,
      height: area.clientHeight,
      padding: [0.7 * rem, 1.3 * rem, 0, 0],
      cursor: { show: false },
      legend: { show: false },
      pxAlign: 0,
      scales: {
        x: { time: false, range: [-duration, 0] },
        y: { range: (_, min, max) => uPlot.rangeNum(Math.min(min ?? 0, 0), Math.max(max ?? 1, 1), 0.1, true) },
      },
      axes: [
        { ...axis, values: formatTimes, size: (this.hasTimeAxis ? 1.6 : 0.7) * rem, space: 3 * rem, incrs: [2, 4, 6] },
        { ...axis, size: 2.6 * rem, space: 1.8 * rem, incrs: Y_STEPS },
      ],
      series: [
        {},
        ...this.series.map(({ colour, dashed, filled }) => ({
          stroke: getColour(colour),
          width: (filled ? 0.07 : 0.14) * rem,
          fill: filled ? `${getColour(colour)}30` : undefined,
          dash: dashed ? [3 * devicePixelRatio, 2 * devicePixelRatio] : undefined,
          points: { show: false },
        })),
      ],
    };
    this.plot?.destroy();
    this.plot = new uPlot(options, this.data, area);
  }

  render(times, samples, centre, isReadoutDue) {
    const columns = this.series.map(({ getValue }) =>
      samples.map((sample) => getValue(sample, centre)).map((value) => (value === null ? null : 1000 * value)),
    );
    this.data = [times, ...columns];
    this.plot?.setData(this.data);
    if (!isReadoutDue) return;
    this.summaries = columns.map((column) => {
      const recent = column.filter((value, row) => value !== null && times[row] > -SUMMARY_DURATION);
      return (column.at(-1) ?? null) === null ? NaN : this.summarise(recent);
    });
    this.summaries.forEach((value, index) => setText(this.readouts[index], formatValue(value)));
  }
}

export class Plots {
  #readoutTime = -Infinity;

  constructor(container) {
    this.container = container;
  }

  render(frame, samples, duration) {
    const armNames = frame.arms.map(({ name }) => name);
    if (String(armNames) !== String(this.armNames)) {
      this.container.replaceChildren();
      [this.armNames, this.#readoutTime] = [armNames, -Infinity];
      this.charts = defineCharts(armNames).map((definition) => new Chart(this.container, definition, duration));
    }
    const isReadoutDue = Math.abs(frame.time - this.#readoutTime) >= READOUT_PERIOD;
    if (isReadoutDue) this.#readoutTime = frame.time;
    const [times, centre] = [samples.map(({ time }) => time - frame.time), computeTissueCentre(samples)];
    for (const chart of this.charts) chart.render(times, samples, centre, isReadoutDue);
    const worstError = Math.max(...this.charts[0].summaries.slice(0, armNames.length));
    getElement("headline").hidden = !Number.isFinite(worstError);
    setText(getElement("headline-error"), `${formatValue(worstError)} mm`);
  }
}
