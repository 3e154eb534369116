// Requests frames, and passes each to the views.

import { Connection } from "./connection.js";
import { getElement, setText } from "./dom.js";
import { Plots } from "./plots.js";
import { SimulationControls } from "./simulation.js";
import { renderNoData, renderStatus } from "./status.js";
import { Timeline } from "./timeline.js";
import { VideoView } from "./video.js";

const STALE_TIMEOUT_MS = 400;
const REPLY_DURATION_MS = 6000;
const SOFTWARE_GRAPHICS_DUTY = 0.25;
const [MIN_GRAPHICS_PAUSE_MS, MAX_GRAPHICS_PAUSE_MS] = [80, 2000];
const COMMAND_TITLES = { engage: "Engage", release: "Release", select_target: "Target selection" };

let description, latestFrame, sceneView, timeline, staleTimer, replyTimer, graphicsTimer;
let nextGraphicsTime = 0;
let samples = [];

const connection = new Connection({
  onDescription(message) {
    description = message;
    const isRecording = message.mode === "recording";
    if (isRecording) timeline ??= new Timeline(message);
    getElement("actions").hidden = isRecording;
    const source = message.simulated ? "simulation" : isRecording ? "" : "live";
    setText(getElement("mode"), [isRecording && "recording", source].filter(Boolean).join(" of a "));
    requestFrame();
  },
  onFrame: renderFrame,
  onReply: showReply,
  onClose: markStale,
});
const plots = new Plots(getElement("plots"));
const simulationControls = new SimulationControls(sendCommand);
const selectTarget = (u, v) => sendCommand({ type: "select_target", u, v, issued: latestFrame.issued });
const engageArm = (arm) => sendCommand({ type: "engage", arm, issued: latestFrame.issued });
const videoViews = { raw: new VideoView("raw", selectTarget), stabilised: new VideoView("stabilised") };

// three.js loads after the first picture is on the screen, and everything else works without WebGL.
addEventListener("frame-rendered", () => requestAnimationFrame(() => setTimeout(loadScene)), { once: true });

async function loadScene() {
  try {
    const { SceneView } = await import("./scene.js");
    sceneView = new SceneView(getElement("viewport"));
    scheduleGraphics();
  } catch (error) {
    getElement("scene-warning").hidden = false;
    setText(getElement("scene-warning"), `The 3-D view needs WebGL 2: ${error.message}`);
  }
}

getElement("release").onclick = () => sendCommand({ type: "release" });
addEventListener(
  "keydown",
  (event) => {
    if (event.key === "Escape" && !timeline && !event.repeat) sendCommand({ type: "release" });
  },
  { capture: true },
);

function sendCommand(command) {
  if (connection.sendRequest(command)) return;
  showReply({ command: command.type, success: false, message: "the console is disconnected" });
}

function showReply({ command, success, message }) {
  const element = getElement("reply");
  element.hidden = success;
  setText(element, `${COMMAND_TITLES[command] ?? "Request"} failed: ${message}`);
  clearTimeout(replyTimer);
  replyTimer = setTimeout(() => (element.hidden = true), REPLY_DURATION_MS);
}

function requestFrame() {
  if (timeline && timeline.advanceTime() === latestFrame?.time && !document.body.classList.contains("stale")) {
    requestAnimationFrame(requestFrame);
  } else {
    connection.sendRequest({ type: "frame", time: timeline?.time ?? 0 });
  }
}

function markStale() {
  document.body.classList.add("stale");
  renderNoData(connection.isOpen, !timeline);
}

/** Without a GPU, the plots and the 3-D view skip frames, so that the state and the video do not. */
function scheduleGraphics() {
  clearTimeout(graphicsTimer);
  const start = performance.now();
  if (start < nextGraphicsTime) {
    graphicsTimer = setTimeout(scheduleGraphics, nextGraphicsTime - start);
    return;
  }
  plots.render(latestFrame, samples, description.plot_duration);
  sceneView?.render(latestFrame, samples);
  if (sceneView && !sceneView.isSoftware) return;
  const pause = Math.max((performance.now() - start) / SOFTWARE_GRAPHICS_DUTY, MIN_GRAPHICS_PAUSE_MS);
  nextGraphicsTime = performance.now() + Math.min(pause, MAX_GRAPHICS_PAUSE_MS);
}

async function renderFrame(frame) {
  try {
    await Promise.all(Object.entries(frame.images).map(([view, blob]) => videoViews[view].decodeImage(blob)));
    clearTimeout(staleTimer);
    if (!timeline) staleTimer = setTimeout(markStale, STALE_TIMEOUT_MS);
    document.body.classList.remove("stale");
    latestFrame = frame;
    const start = frame.time - description.plot_duration;
    samples = frame.is_continuous ? [...samples.filter(({ time }) => time > start), ...frame.samples] : frame.samples;

    renderStatus(frame, engageArm);
    simulationControls.render(frame);
    getElement("videos").hidden = !Object.keys(frame.views).length;
    for (const [view, videoView] of Object.entries(videoViews)) videoView.render(frame.views[view], !timeline);
    scheduleGraphics();
    const { title, motion, controller, credit, problems = [] } = { ...description, ...frame };
    const run = [...problems, title, motion && `motion: ${motion}`, controller && `controller: ${controller}`, credit];
    setText(getElement("run"), run.filter(Boolean).join(" · "));
    dispatchEvent(new CustomEvent("frame-rendered", { detail: frame }));
  } finally {
    requestAnimationFrame(requestFrame);
  }
}
