// The 3-D view. Its unit is the millimetre, its y axis the tissue's normal, and its origin the tissue's mean position.

import { getColour, getElement, setText } from "./dom.js";
import { FLOOR_HEIGHT, Heart } from "./heart.js";
import { Instrument } from "./instrument.js";
import { OrbitControls, THREE } from "./lib/three.js";
import { computeTissueCentre } from "./plots.js";

const Y_AXIS = new THREE.Vector3(0, 1, 0);
const MAX_POINT_COUNT = 256;
const ARM_COLOURS = ["good", "second"];

/** Markers stay visible where they lie under the schematic surface. */
const createOverlayMaterial = (color, opacity = 1) =>
  new THREE.MeshBasicMaterial({ color, opacity, transparent: true, depthTest: false });

function isSoftwareRendering() {
  const context = new OffscreenCanvas(1, 1).getContext("webgl2");
  const name = context?.getParameter(context.getExtension("WEBGL_debug_renderer_info")?.UNMASKED_RENDERER_WEBGL);
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return /swiftshader|llvmpipe|software/i.test(name);
}

function createEnvelope() {
  const color = getColour("ready");
  const geometry = new THREE.CylinderGeometry(1, 1, 1, 48);
  const wall = new THREE.MeshBasicMaterial({ color, opacity: 0.2, transparent: true, depthTest: false });
  const edges = new THREE.LineBasicMaterial({ color, opacity: 0.9, transparent: true, depthTest: false });
  return new THREE.Mesh(geometry, wall).add(new THREE.LineSegments(new THREE.EdgesGeometry(geometry, 30), edges));
}

function setInstances(mesh, points) {
  mesh.count = Math.min(points.length, MAX_POINT_COUNT);
  for (let index = 0; index < mesh.count; index++) {
    mesh.setMatrixAt(index, new THREE.Matrix4().setPosition(points[index]));
  }
  mesh.instanceMatrix.needsUpdate = true;
}

export class SceneView {
  #isLocked = false;
  #instruments = [];
  #centre = [0, 0, 0];
  #displacement = new THREE.Vector3();

  constructor(viewport) {
    const canvas = viewport.querySelector("canvas");
    this.isSoftware = isSoftwareRendering() && location.hash !== "#high-quality";
    this.renderer = new THREE.WebGLRenderer({ canvas, alpha: true, antialias: !this.isSoftware });
    this.renderer.shadowMap.enabled = !this.isSoftware;
    this.camera = new THREE.PerspectiveCamera(30, 1, 5, 2000);
    this.camera.position.set(38, 58, 122);
    this.controls = new OrbitControls(this.camera, canvas);
    Object.assign(this.controls, { minDistance: 30, maxDistance: 600, keyRotateSpeed: 12 });
    this.controls.target.set(0, 2, 0);
    this.controls.update();
    this.controls.addEventListener("change", () => this.#drawScene());
    canvas.onkeydown = (event) => {
      const [left, up] = { ArrowLeft: [1, 0], ArrowRight: [-1, 0], ArrowUp: [0, 1], ArrowDown: [0, -1] }[event.key] ?? [];
      if (left === undefined) return;
      event.preventDefault();
      this.controls.rotateLeft(0.1 * left);
      this.controls.rotateUp(0.1 * up);
    };

    const light = new THREE.DirectionalLight(0xffffff, 1.6);
    light.position.set(-55, 100, -30);
    light.castShadow = true;
    Object.assign(light.shadow, { intensity: 0.7, radius: 3 });
    Object.assign(light.shadow.camera, { left: -55, right: 55, top: 55, bottom: -55, far: 220 });
    const headlight = new THREE.PointLight(0xfff1e6, 1.4, 0, 0).translateX(40);
    const floor = new THREE.GridHelper(240, 24, 0x3b4e64, 0x3b4e64).translateY(FLOOR_HEIGHT);
    const createDots = (radius, colour, opacity) => {
      const [geometry, material] = [new THREE.SphereGeometry(radius, 8, 6), createOverlayMaterial(colour, opacity)];
      return Object.assign(new THREE.InstancedMesh(geometry, material, MAX_POINT_COUNT), { frustumCulled: false });
    };
    this.heart = new Heart();
    this.target = new THREE.Mesh(new THREE.TorusGeometry(2, 0.28, 8, 32), createOverlayMaterial("#fff"));
    this.target.rotation.x = Math.PI / 2;
    this.forecast = createDots(0.38, getColour("warning"), 1);
    this.neighbours = createDots(0.35, "#fff", 0.55);
    this.envelope = createEnvelope();
    this.envelope.renderOrder = -1;
    this.markers = new THREE.Group().add(this.target, this.forecast, this.neighbours, this.envelope);
    this.room = new THREE.Group().add(floor, this.heart, this.markers, light, light.target);
    this.scene = new THREE.Scene().add(this.room, new THREE.HemisphereLight(0xdfeaff, 0x30202a, 0.8));
    this.scene.add(this.camera.add(headlight));
    this.scene.fog = new THREE.Fog(0x111a24, 150, 300);

    getElement("lock").onclick = () => this.#toggleLock();
    addEventListener("keydown", ({ key, ctrlKey, metaKey, target }) => {
      if (key.toLowerCase() === "l" && !ctrlKey && !metaKey && target.tagName !== "SELECT") this.#toggleLock();
    });
    new ResizeObserver(() => {
      const { clientWidth: width, clientHeight: height } = viewport;
      this.renderer.setDrawingBufferSize(width, height, this.isSoftware ? 0.75 : Math.min(devicePixelRatio, 2));
      Object.assign(this.camera, { aspect: width / height, zoom: Math.min((1.05 * width) / height, 1) });
      this.camera.updateProjectionMatrix();
      this.#drawScene();
    }).observe(viewport);
  }

  render({ time, arms, tissue, normal }, samples) {
    getElement("viewport").dataset.time = time;
    const rotation = new THREE.Quaternion().setFromUnitVectors(new THREE.Vector3(...normal).normalize(), Y_AXIS);
    this.#centre = computeTissueCentre(samples) ?? tissue?.position ?? arms[0].tool?.tip ?? this.#centre;
    const centre = new THREE.Vector3(...this.#centre);
    const convertPoint = (point) => new THREE.Vector3(...point).sub(centre).multiplyScalar(1000).applyQuaternion(rotation);

    arms.forEach(({ tool }, index) => {
      if (!this.#instruments[index]) {
        this.#instruments[index] = new Instrument(getColour(ARM_COLOURS[index % ARM_COLOURS.length]));
        this.room.add(this.#instruments[index]);
      }
      this.#instruments[index].visible = Boolean(tool);
      if (!tool) return;
      const orientation = new THREE.Quaternion(...tool.orientation).premultiply(rotation);
      this.#instruments[index].setPose(convertPoint(tool.remote_centre), convertPoint(tool.pivot), orientation, tool.jaw);
    });

    this.markers.visible = Boolean(tissue);
    this.heart.visible = Boolean(tissue) || samples.some((sample) => sample.tissue);
    this.heart.material.color.set(tissue ? "#fff" : "#4c6a70");
    if (tissue) this.#updateTissue(tissue, convertPoint);
    const missingArms = arms.filter(({ tool }) => !tool).map(({ name }) => `No pose from ${name}`);
    const targetWarning = tissue ? !tissue.is_tracked && "No target: the simulator's tissue is shown" : "No target";
    const warnings = [targetWarning, ...missingArms].filter(Boolean);
    getElement("scene-warning").hidden = !warnings.length;
    setText(getElement("scene-warning"), warnings.join(" · "));
    this.#drawScene();
  }

  #updateTissue({ position, forecast, neighbours, envelope, is_tracked: isTracked }, convertPoint) {
    this.#displacement = convertPoint(position);
    this.heart.setDisplacement(this.#displacement);
    this.target.position.copy(this.#displacement);
    this.target.visible = isTracked;
    const path = forecast.length > 1 && new THREE.CatmullRomCurve3(forecast.map(convertPoint));
    setInstances(this.forecast, path ? path.getPoints(120) : []);
    setInstances(this.neighbours, neighbours.map(convertPoint));
    this.envelope.visible = Boolean(envelope);
    if (!envelope) return;
    const { centre, radius, height, depth } = envelope;
    this.envelope.position.copy(convertPoint(centre)).y += 500 * (height - depth);
    this.envelope.scale.set(radius, height + depth, radius).multiplyScalar(1000);
  }

  #toggleLock() {
    this.#isLocked = !this.#isLocked;
    getElement("lock").ariaPressed = this.#isLocked;
    this.#drawScene();
  }

  #drawScene() {
    this.room.position.copy(this.#displacement).multiplyScalar(this.#isLocked ? -1 : 0);
    this.renderer.render(this.scene, this.camera);
    if (!this.isSoftware) return;
    // Reading a pixel waits for the image, so that the caller can measure what it costs.
    const context = this.renderer.getContext();
    context.readPixels(0, 0, 1, 1, context.RGBA, context.UNSIGNED_BYTE, new Uint8Array(4));
  }
}
