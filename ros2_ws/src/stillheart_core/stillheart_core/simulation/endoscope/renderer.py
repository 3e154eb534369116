"""Renders the stereo pair that an endoscope sees of deforming tissue and the tools over it."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.interpolate import make_interp_spline

from stillheart_core.arm.tool_shape import Segment
from stillheart_core.arrays import Floats
from stillheart_core.geometry import ZERO, Vector, rotate_vector
from stillheart_core.simulation.endoscope.effects import Highlights, ImageEffects, apply_gain, blur_along
from stillheart_core.simulation.endoscope.model import EndoscopeModel
from stillheart_core.simulation.endoscope.surface import TissueSurface
from stillheart_core.simulation.endoscope.texture import TEXEL_SIZE, generate_texture
from stillheart_core.simulation.endoscope.tool import draw_segment
from stillheart_core.simulation.scene import HEART_POSITION
from stillheart_core.vision.camera import Image, StereoCamera

GAUZE = (140, 150, 170)
MIN_NODE_COUNT, NODES_PER_METRE = 6, 180
"""Rays are traced on a grid of nodes, more for a wider view, and interpolated to every pixel."""


class EndoscopeRenderer:
    """Positions are in the world's frame, m, with z up. The tissue is at rest with its target at `look_at`.

    `texture`, a BGR image of 0.08 mm texels, replaces the procedural one.
    """

    def __init__(
        self,
        model: EndoscopeModel = EndoscopeModel(),
        look_at: Vector = HEART_POSITION,
        texture: Image | None = None,
    ) -> None:
        self.model, self.camera_pose = model, model.compute_camera_pose(look_at)
        self.camera = StereoCamera.create_ideal(model.width, model.height, model.focal_length, model.baseline)
        rng = np.random.default_rng([model.seed, 1])
        self.surface = TissueSurface(rng, np.array(look_at), model.strain)
        # OpenCV remaps four channels in half the time of three.
        self._texture = cv2.cvtColor(
            generate_texture(model.seed) if texture is None else texture, cv2.COLOR_BGR2BGRA
        )
        self._highlights = Highlights(rng, model.highlight_count)
        self._effects = ImageEffects(rng, model)
        axes: list[Vector] = [(1, 0, 0), (0, 1, 0), (0, 0, 1)]
        self.camera_rotation = np.column_stack([rotate_vector(self.camera_pose.orientation, a) for a in axes])
        self._eye_positions = self.camera_pose.position + np.outer(
            [0, model.baseline], self.camera_rotation[:, 0]
        )
        corner_rays = self._compute_rays(
            np.array([[0, 0], [1, 0], [0, 1], [1, 1]], float) * (model.width, model.height)
        )
        footprint = np.ptp(corner_rays[:, :2] / corner_rays[:, 2:], axis=0).max() * (
            self.camera_pose.position[2] - look_at[2]
        )
        self._node_count = MIN_NODE_COUNT + math.ceil(NODES_PER_METRE * footprint)
        columns, self._column_weights = _build_interpolation(model.width, self._node_count)
        rows, self._row_weights = _build_interpolation(model.height, self._node_count)
        self._node_rays = self._compute_rays(np.stack(np.meshgrid(columns, rows), axis=-1).reshape(-1, 2))

    def render_pair(
        self,
        time: float,
        position: ArrayLike,
        segments: Sequence[Segment] = (),
        *,
        velocity: ArrayLike = ZERO,
        smoke: float = 0.0,
        brightness: float = 1.0,
    ) -> tuple[Image, Image]:
        """Return the left and right BGR images with the target at `position`.

        `time` drives the light and the smoke. `smoke` is an opacity, 0 to 1; `brightness` 0 is a blackout.
        """
        position = np.asarray(position, float)
        rays, origins = (
            np.tile(self._node_rays, (2, 1)),
            self._eye_positions.repeat(self._node_count**2, axis=0),
        )
        coordinates = self.surface.intersect_rays(origins, rays, position)
        texels = coordinates / TEXEL_SIZE + (np.array(self._texture.shape[1::-1]) - 1) / 2
        # The light is at the endoscope's tip: it falls off with distance and towards the image's edge.
        gain = brightness * self._effects.compute_light_gain(time)
        squared_distances = np.square(coordinates + position[:2] - origins[:, :2]).sum(axis=1)
        squared_distances += np.square(position[2] - origins[:, 2])
        gains = gain * self.model.distance / np.sqrt(squared_distances) / np.square(rays).sum(axis=1) ** 3
        node_values = np.vstack([texels.T, gains]).astype(np.float32).reshape(3, 2, self._node_count, -1)
        images = []
        for eye, eye_position in enumerate(self._eye_positions):
            map_x, map_y, gain_map = self._row_weights @ node_values[:, eye] @ self._column_weights.T
            image = cv2.remap(self._texture, map_x, map_y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
            image = apply_gain(cv2.cvtColor(image, cv2.COLOR_BGRA2BGR), gain_map)
            glints, strengths = self._highlights.locate_glints(self.surface, position, eye_position)
            self._highlights.draw_glints(
                image, self.project_points(glints, eye), gain * strengths, self.model
            )
            if self.model.exposure:
                path = self.project_points(
                    [position, position + self.model.exposure * np.array(velocity)], eye
                )
                image = blur_along(image, path[1] - path[0])
            ends = [self.transform_to_camera([segment.start, segment.end], eye) for segment in segments]
            for index in sorted(range(len(segments)), key=lambda index: -ends[index][:, 2].sum()):
                draw_segment(image, segments[index], ends[index], self.camera.left.matrix, gain)
            images.append(self._effects.degrade_image(image, time, eye, smoke, gain))
        return images[0], images[1]

    def build_lens_cover(self) -> Segment:
        """Return a roll of gauze that fills the view of both eyes."""
        centre, axis = self._eye_positions[0] + 0.02 * self.camera_rotation[:, 2], self.camera_rotation[:, 0]
        return Segment(tuple(centre - 0.05 * axis), tuple(centre + 0.05 * axis), 0.02, 0.02, GAUZE)

    def transform_to_camera(self, points: ArrayLike, eye: int = 0) -> Floats:
        """Return world `points` in the optical frame of the left (0) or right (1) eye."""
        return (points - self._eye_positions[eye]) @ self.camera_rotation

    def project_points(self, points: ArrayLike, eye: int = 0) -> Floats:
        """Return the pixels (u, v) of world `points` in the left (0) or right (1) image."""
        homogeneous = self.transform_to_camera(points, eye) @ self.camera.left.matrix.T
        return homogeneous[..., :2] / homogeneous[..., 2:]

    def find_material_coordinates(self, pixels: ArrayLike, position: ArrayLike) -> Floats:
        """Return the tissue's coordinates at left `pixels` (N x 2), for `surface.compute_points`."""
        rays = self._compute_rays(np.asarray(pixels, float))
        return self.surface.intersect_rays(self._eye_positions[:1], rays, np.asarray(position, float))

    def _compute_rays(self, pixels: Floats) -> Floats:
        normalised = (pixels - self.model.principal_point) / self.model.focal_length
        return np.column_stack([normalised, np.ones(len(pixels))]) @ self.camera_rotation.T


def _build_interpolation(size: int, node_count: int) -> tuple[Floats, NDArray[np.float32]]:
    """Return the nodes' pixel coordinates, and the matrix that interpolates from nodes to pixels."""
    # A spline is local. A polynomial would spread the error of grazing rays over the whole image.
    nodes = np.linspace(0.0, size - 1, node_count)
    weights = make_interp_spline(nodes, np.eye(node_count), k=5)(np.arange(size))
    return nodes, np.asarray(weights.round(12), dtype=np.float32)
