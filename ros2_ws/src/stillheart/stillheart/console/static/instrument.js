// A Large Needle Driver, in millimetres, with the dVRK's link lengths.

import { THREE } from "./lib/three.js";

const WRIST_LENGTH = 9.1;
const JAW_LENGTH = 10.2;
const Y_AXIS = new THREE.Vector3(0, 1, 0);
const STEEL = new THREE.MeshPhongMaterial({ color: 0xc9d2dc, specular: 0x777777, shininess: 35 });
const CARBON = new THREE.MeshPhongMaterial({ color: 0x39424e, specular: 0x48525e, shininess: 25 });

/** Return a cone's frustum along y, from `start` to `end`. */
function createRod(material, start, end, startRadius, endRadius = startRadius) {
  const geometry = new THREE.CylinderGeometry(endRadius, startRadius, end - start, 24);
  return Object.assign(new THREE.Mesh(geometry.translate(0, (start + end) / 2, 0), material), { castShadow: true });
}

function aimObject(object, origin, target) {
  object.position.copy(origin);
  object.quaternion.setFromUnitVectors(Y_AXIS, target.clone().sub(origin).normalize());
}

export class Instrument extends THREE.Group {
  /** `colour` marks the shaft, as the arm's line in the plots. */
  constructor(colour) {
    super();
    const band = createRod(new THREE.MeshPhongMaterial({ color: colour }), 9, 11, 4.25);
    const clevis = [createRod(STEEL, -1.5, 3, 3, 4.1), createRod(STEEL, 3, 9, 4.1)];
    this.shaft = new THREE.Group().add(...clevis, band, createRod(CARBON, 11, 300, 4.2));
    this.wrist = new THREE.Group().add(createRod(STEEL, 0, WRIST_LENGTH, 2.7, 2.2));
    const hub = createRod(STEEL, -2.4, 2.4, 2.3);
    hub.rotation.z = Math.PI / 2;
    this.jaws = [1, -1].map((side) => {
      const jaw = createRod(STEEL, 0, JAW_LENGTH, 1.5, 0.45);
      jaw.geometry.translate(0, 0, 0.5 * side).rotateX(Math.PI / 2);
      return jaw;
    });
    this.gripper = new THREE.Group().add(hub, createRod(CARBON, -2.6, 2.6, 0.8).rotateZ(Math.PI / 2), ...this.jaws);
    this.add(this.shaft, this.wrist, this.gripper);
  }

  /** `remoteCentre` and `pivot` are vectors, `orientation` is that of measured_cp, and `jawAngle` is in rad. */
  setPose(remoteCentre, pivot, orientation, jawAngle) {
    // The wrist's link is perpendicular to the jaws' axis, in the plane of that axis and the remote centre.
    const jawAxis = new THREE.Vector3(1, 0, 0).applyQuaternion(orientation);
    const link = pivot.clone().sub(remoteCentre).projectOnPlane(jawAxis).setLength(WRIST_LENGTH);
    const shaftEnd = pivot.clone().sub(link);
    aimObject(this.shaft, shaftEnd, remoteCentre);
    aimObject(this.wrist, shaftEnd, pivot);
    this.gripper.position.copy(pivot);
    this.gripper.quaternion.copy(orientation);
    this.jaws.forEach((jaw, index) => (jaw.rotation.x = (0.5 - index) * Math.max(jawAngle ?? 0, 0)));
  }
}
