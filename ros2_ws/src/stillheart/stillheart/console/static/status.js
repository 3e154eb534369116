// The state banner, the Engage buttons and the checklist.

import { capitalise, createElement, formatName, getElement, renderChildren, setText } from "./dom.js";

const STATES = {
  silent: { title: "No bridge", tone: "warning", icon: "?" },
  waiting: { title: "Not ready", tone: "warning", icon: "…" },
  shadow: { title: "Ready", tone: "ready", icon: "●", text: "Every check has passed. The arm is not commanded." },
  engaging: { title: "Engaging", tone: "good", icon: "›", text: "The tool is approaching the stand-off." },
  engaged: { title: "Engaged", tone: "good", icon: "✓", text: "The tool is following the tissue." },
  stopping: { title: "Stopping", tone: "alarm", icon: "!" },
  stopped: { title: "Stopped", tone: "alarm", icon: "!" },
};
// A check is named after its failure. These are the titles of checks that pass.
const PASSED_TITLES = {
  arm_not_ready: "Arm ready",
  target_lost: "Target tracked",
  controller_lost: "Controller running",
  latency_unstated: "Camera latency stated",
  unsettled: "Forecast settled",
  normal_faces_away: "Retreat leads away from the tissue",
  too_far: "Tool near the target",
  workspace: "Goal in the workspace",
  two_bridges: "One bridge",
  not_a_simulator: "Mode allowed",
  watchdog_lost: "Watchdog running",
  partner_fault: "No fault in another arm",
  teleoperation_on: "dVRK teleoperation off",
  camera_pedal: "Camera pedal up",
  pedal_up: "Operator pedal pressed",
  target_outside_envelope: "Target within the envelope",
  target_frozen: "Target moving",
  stand_off_unreachable: "Stand-off reachable",
  clocks_apart: "Clocks synchronised",
};
const TONE_ORDER = ["alarm", "warning", "ready", "good"];
const COMMANDED_STATES = ["engaging", "engaged", "stopping"];
const CHECKLIST_PERIOD_MS = 250;
let checklistKey, checklistTime;

function describeState(arm) {
  const state = { ...(STATES[arm.state] ?? { ...STATES.silent, title: arm.state }) };
  if (arm.state === "shadow" && arm.reason) Object.assign(state, STATES.waiting);
  if (arm.reason === "released" && !arm.alarm) {
    return { title: "Released", tone: "ready", icon: "■", text: "The operator released the arm." };
  }
  const cause = [formatName(arm.reason), arm.detail].filter(Boolean).join(": ");
  if (cause || arm.fix) state.text = [cause, capitalise(arm.fix)].filter(Boolean).join(". ") + ".";
  if (arm.alarm && state.tone !== "alarm") {
    Object.assign(state, { tone: "alarm", icon: "!", title: `${state.title}, alarm` });
  }
  return state;
}

function renderBanner({ title, tone, icon, text = "" }) {
  getElement("banner").dataset.tone = tone;
  setText(getElement("state-icon"), icon);
  setText(getElement("state"), title);
  setText(getElement("reason"), text);
  setText(document.querySelector("title"), `${title} · stillheart`);
}

export function renderNoData(isConnected, isLive) {
  const cause = isConnected ? "The console has stopped sending data." : "Disconnected, and reconnecting.";
  const text = isLive ? `${cause} The arm may still be moving.` : cause;
  renderBanner({ title: "No data", tone: "warning", icon: "?", text });
  getElement("gesture").hidden = true;
  for (const button of getElement("engage-buttons").children) button.disabled = true;
}

export function renderStatus({ arms, gesture, node_errors: nodeErrors = {} }, engageArm) {
  const states = arms.map((arm) => ({ ...describeState(arm), name: arm.name }));
  const worst = states.toSorted((a, b) => TONE_ORDER.indexOf(a.tone) - TONE_ORDER.indexOf(b.tone))[0];
  const isUniform = states.every(({ title }) => title === worst.title);
  getElement("banner").classList.toggle("several", !isUniform);
  const title = states.map(({ name, title }) => `${name} ${title}`).join(" · ");
  renderBanner(isUniform ? worst : { ...worst, title, text: `${worst.name}: ${worst.text}` });

  getElement("gesture").hidden = !gesture;
  if (gesture) {
    setText(getElement("gesture-label"), `Gesture ${gesture.label} · ${Math.round(100 * gesture.confidence)}%`);
    setText(getElement("gesture-name"), capitalise(gesture.name) || gesture.label);
  }

  const buttons = getElement("engage-buttons");
  const createButton = (name) => {
    const button = createElement("button", "", arms.length > 1 ? `Engage ${name}` : "Engage");
    button.onclick = () => engageArm(name);
    return button;
  };
  renderChildren(buttons, arms.map(({ name }) => name), (names) => names.map(createButton));
  arms.forEach(({ state }, index) => {
    buttons.children[index].disabled = state === "silent" || COMMANDED_STATES.includes(state);
  });
  renderChecklist(arms);
  renderChildren(getElement("node-errors"), Object.entries(nodeErrors), (errors) =>
    errors.map(([name, text]) => buildFailure("failed stop", `! Error in ${name}`, text, "")),
  );
}

function renderChecklist(arms) {
  // Measured values change with every frame; they are refreshed at a readable rate, and outcomes at once.
  const key = JSON.stringify(arms.map((arm) => [arm.state, arm.reason, arm.checks.map(({ passed }) => passed)]));
  if (key === checklistKey && performance.now() < checklistTime + CHECKLIST_PERIOD_MS) return;
  [checklistKey, checklistTime] = [key, performance.now()];
  const checks = arms.flatMap((arm) => arm.checks);
  const passedCount = checks.filter(({ passed }) => passed).length;
  setText(getElement("checklist-count"), checks.length ? `${passedCount} of ${checks.length} checks pass` : "");
  const sections = arms.map(({ tool, ...arm }) => arm);
  renderChildren(getElement("checks"), sections, () => [
    ...arms.flatMap((arm) => {
      const elements = buildArmSection(arm);
      return arms.length > 1 && elements.length ? [createElement("h3", "", arm.name), ...elements] : elements;
    }),
    ...buildPassedChecks(checks),
  ]);
}

function buildFailure(className, title, detail, fix) {
  const lines = [createElement("p", "", capitalise(detail)), createElement("p", "fix", fix && `Fix: ${fix}`)];
  return createElement("div", className, createElement("b", "", title), ...lines);
}

/** List once each check that passes for every arm, after all failures, so that none scrolls out of view. */
function buildPassedChecks(checks) {
  return [...Map.groupBy(checks, ({ name }) => name)]
    .filter(([, results]) => results.every(({ passed }) => passed))
    .map(([name, [{ detail }]]) => {
      const element = createElement("p", "passed", PASSED_TITLES[name] ?? `${formatName(name)}: no`);
      return Object.assign(element, { title: detail });
    });
}

function buildArmSection(arm) {
  const failed = arm.checks.filter(({ passed }) => !passed);
  const elements = failed.map(({ name, detail, fix }) => buildFailure("failed", `✕ ${formatName(name)}`, detail, fix));
  if (arm.state.startsWith("stop")) {
    const title = `■ Stop reason: ${formatName(arm.reason).toLowerCase()}`;
    if (arm.reason !== "released") elements.unshift(buildFailure("failed stop", title, arm.detail, arm.fix));
  } else if (!failed.length && (arm.reason || arm.state === "silent")) {
    elements.push(buildFailure("failed", `✕ ${formatName(arm.reason || "no_bridge")}`, arm.detail, arm.fix));
  }
  for (const [name, value] of COMMANDED_STATES.includes(arm.state) ? Object.entries(arm.figures) : []) {
    elements.push(createElement("p", "figure", createElement("span", "", name), createElement("b", "", value)));
  }
  return elements;
}
