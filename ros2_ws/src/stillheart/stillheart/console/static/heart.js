// A schematic heart, in millimetres. Only the position of its top, the target, is measured.

import { THREE } from "./lib/three.js";

const RADII = { x: 40, y: 19, z: 31 };
const TEXTURE_SIZE = 1024;
export const FLOOR_HEIGHT = -1.75 * RADII.y;

function createTexture() {
  const canvas = Object.assign(document.createElement("canvas"), { width: TEXTURE_SIZE, height: TEXTURE_SIZE });
  const context = canvas.getContext("2d", { willReadFrequently: true });
  THREE.MathUtils.seededRandom(11);
  const getRandom = (min, max) => min + (max - min) * THREE.MathUtils.seededRandom();
  const drawSpot = (x, y, radius, colour) => {
    const gradient = context.createRadialGradient(x, y, 0, x, y, radius);
    gradient.addColorStop(0, colour);
    gradient.addColorStop(1, `${colour.slice(0, 7)}00`);
    context.fillStyle = gradient;
    context.fillRect(x - radius, y - radius, 2 * radius, 2 * radius);
  };
  const segments = [];
  const growVessel = (x, y, heading, width) => {
    for (let angle = heading, index = 0; width > 0.9 && index < 110; index++) {
      angle += getRandom(-0.3, 0.3) + 0.15 * (heading - angle);
      const start = [x, y];
      [x, y, width] = [x + 11 * Math.cos(angle), y + 11 * Math.sin(angle), width * 0.994 - 0.035];
      segments.push({ start, end: [x, y], width });
      if (index % 9 === 7) growVessel(x, y, angle + (index % 2 ? 1 : -1) * getRandom(0.5, 1), 0.47 * width);
    }
  };
  growVessel(0, 380, 0.2, 25);

  context.fillStyle = "#a8403f";
  context.fillRect(0, 0, TEXTURE_SIZE, TEXTURE_SIZE);
  for (let index = 0; index < 500; index++) {
    const colour = index % 2 ? "#7c262e38" : "#cf6a5e38";
    drawSpot(getRandom(0, TEXTURE_SIZE), getRandom(0, TEXTURE_SIZE), getRandom(10, 60), colour);
  }
  for (const { end, width } of segments.filter(({ width }) => width > 6)) {
    for (let index = 0; index < 4; index++) {
      drawSpot(...end.map((value) => value + width * getRandom(-2.6, 2.6)), width * getRandom(0.8, 2), "#e9b97f55");
    }
  }
  context.lineCap = "round";
  for (const [strokeStyle, scale] of [["#6d1723", 1], ["#a52531", 0.6]]) {
    for (const { start, end, width } of segments) {
      Object.assign(context, { strokeStyle, lineWidth: scale * width });
      context.stroke(new Path2D(`M${start}L${end}`));
    }
  }
  return Object.assign(new THREE.CanvasTexture(canvas), { colorSpace: THREE.SRGBColorSpace });
}

export class Heart extends THREE.Mesh {
  constructor() {
    const geometry = new THREE.SphereGeometry(1, 56, 28, 0, 2 * Math.PI, 0, 0.77 * Math.PI);
    const { position, uv } = geometry.attributes;
    for (let index = 0; index < position.count; index++) {
      const { x, y, z } = new THREE.Vector3().fromBufferAttribute(position, index);
      const distance = (0.78 * Math.acos(Math.min(y, 1))) / Math.PI / (Math.hypot(x, z) || 1);
      uv.setXY(index, 0.5 + distance * x, 0.5 - distance * z);
      position.setXYZ(index, RADII.x * x, RADII.y * (y - 1), RADII.z * z * (1 - 0.2 * x));
    }
    geometry.computeVertexNormals();
    super(geometry, new THREE.MeshPhongMaterial({ map: createTexture(), specular: 0x342e30, shininess: 70 }));
    Object.assign(this, { restPositions: position.array.slice(), receiveShadow: true, frustumCulled: false });
  }

  /** Move the top by `displacement`, while the base stays on the floor. */
  setDisplacement(displacement) {
    const { position } = this.geometry.attributes;
    for (let index = 0; index < position.count; index++) {
      const [x, y, z] = this.restPositions.subarray(3 * index, 3 * index + 3);
      const weight = 1 - THREE.MathUtils.smoothstep(y / FLOOR_HEIGHT, 0.05, 1);
      position.setXYZ(index, x + weight * displacement.x, y + weight * displacement.y, z + weight * displacement.z);
    }
    position.needsUpdate = true;
  }
}
