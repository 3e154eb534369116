// The simulation's controls. They exist only while the server lists choices for them.

import { createElement, formatName, getElement, renderChildren } from "./dom.js";

const FAULT_TITLES = { freeze: "Freeze tracker", block_view: "Block view", cough: "Cough", none: "Clear fault" };

export class SimulationControls {
  constructor(sendCommand) {
    this.sendCommand = sendCommand;
    for (const type of ["motion", "controller"]) {
      getElement(type).onchange = ({ target }) => sendCommand({ type, name: target.value });
    }
  }

  render({ choices = {}, ...frame }) {
    getElement("simulation").hidden = !Object.keys(choices).length;
    for (const type of ["motion", "controller"]) {
      getElement(type).parentElement.hidden = !choices[type];
      renderChildren(getElement(type), [choices[type] ?? [], frame[type] ?? ""], ([names, current]) => {
        const options = names.map((name) => new Option(name, name, false, name === current));
        const currentOption = Object.assign(new Option(current, current, false, true), { disabled: true });
        return names.includes(current) ? options : [currentOption, ...options];
      });
    }
    renderChildren(getElement("faults"), choices.fault ?? [], (names) =>
      names.map((name) => {
        const button = createElement("button", "", FAULT_TITLES[name] ?? formatName(name));
        button.onclick = () => this.sendCommand({ type: "fault", name });
        return button;
      }),
    );
  }
}
