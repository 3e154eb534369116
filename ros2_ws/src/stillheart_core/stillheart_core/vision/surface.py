"""A deformable patch of tissue, aligned to each stereo pair by robust Gauss-Newton steps.

Two fields map the sample grid into the images: the left eye sees a sample at midpoint + disparity / 2, and
the right eye at midpoint - disparity / 2. The eyes' mean texture, against the template, determines the
midpoint; their difference determines the disparity. Depth therefore comes from the current pair alone.
"""

from __future__ import annotations

import numpy as np
from scipy.linalg import block_diag

from stillheart_core.arrays import Floats
from stillheart_core.vision.mesh import (
    IDENTITY_FIELD,
    FieldEstimator,
    SampleGrid,
    build_covariance,
    compute_point_weights,
    fit_affine,
)
from stillheart_core.vision.sampling import PairSampler, halve_image
from stillheart_core.vision.template import Match, Observation, Template, observe_pixels

GRIDS = COARSE_GRID, FINE_GRID = SampleGrid(2), SampleGrid(1)
MIDPOINT, DISPARITY = 0, 1
MAX_STEP_COUNTS = (4, 3)
STEP_TOLERANCES = (0.5, 0.15)
"""A level of the pyramid has converged when a step at the probe points is below this RMS, in samples."""
WARM_UP_PAIR_COUNT = 32
"""Each prior is updated every 4 pairs for this many pairs, and then every 8."""
INITIAL_SCHEDULE = (0,) * 6 + (1,) * 4
TRANSLATION_VARIANCE = 100.0**2
MIN_PRIOR_FRACTION = 0.02
DEFORMATION = build_covariance(0.1, [(40, 2.0), (20, 0.6), (8, 0.2)])
RELIEF = build_covariance(0.05, [(40, 0.6), (20, 0.2), (8, 0.06)])
ROW_MISALIGNMENT = build_covariance(0.005, [(40, 0.1), (8, 0.01)])
_EYE_MIXING = np.array([[1, 0.5], [1, -0.5]])
_PROBE_POINTS = [(0, 0), (-22, -22), (-22, 22), (22, -22), (22, 22)]
_PROBE_WEIGHTS = compute_point_weights(_PROBE_POINTS).T


def _create_estimator(mean: Floats, x_covariance: Floats, y_covariance: Floats) -> FieldEstimator:
    covariance = block_diag(x_covariance, y_covariance)
    translation = block_diag(*[np.full_like(x_covariance, TRANSLATION_VARIANCE)] * 2)
    return FieldEstimator(mean, covariance, MIN_PRIOR_FRACTION * covariance + translation)


class TissueSurface:
    """The patch whose centre is at `centre` in the left image, found near `disparity` (x, y)."""

    def __init__(self, sampler: PairSampler, centre: Floats, disparity: Floats) -> None:
        left_field = IDENTITY_FIELD + centre[:, None, None]
        disparities = np.zeros_like(left_field) + disparity[:, None, None]
        self.fields = np.array([left_field - disparities / 2, disparities])
        estimator = _create_estimator(disparities, RELIEF, ROW_MISALIGNMENT)
        for level in INITIAL_SCHEDULE:
            grid = GRIDS[level]
            observation = self._observe_grid(sampler, grid)
            template = Template(grid, observation)
            match = template.compare_observation(observation)
            self._update_field(DISPARITY, estimator, template, match, np.eye(2), True)
            self.fields[MIDPOINT] = left_field - self.fields[DISPARITY] / 2
        estimator.mean = self.fields[DISPARITY].copy()
        self.estimators = (_create_estimator(self.fields[MIDPOINT], DEFORMATION, DEFORMATION), estimator)
        observations = [self._observe_grid(sampler, grid) for grid in GRIDS]
        weights = Template(FINE_GRID, observations[1]).compare_observation(observations[1]).inliers
        self.templates = list(map(Template, GRIDS, observations, (halve_image(weights), weights)))
        self._pair_count = 0
        self._matches: dict[int, tuple[Observation, Match]] = {}

    def align_pair(self, sampler: PairSampler) -> Match:
        """Refine `fields`, which must be within about two samples of the solution."""
        (a, b, _), (c, d, _) = fit_affine(self.fields[MIDPOINT]).tolist()
        to_image = np.array([[d, -c], [-b, a]]) / max(a * d - b * c, 0.1)
        for level, template in enumerate(self.templates):
            for step_index in range(MAX_STEP_COUNTS[level]):
                observation = self._observe_grid(sampler, template.grid)
                match = template.compare_observation(observation)
                # The weights of the second fine step are nearly those of the first.
                is_hessian_new = (level, step_index) != (1, 1)
                steps = [
                    self._update_field(index, estimator, template, match, to_image, is_hessian_new)
                    for index, estimator in enumerate(self.estimators)
                ]
                probe_steps = np.array(steps).reshape(4, -1) @ _PROBE_WEIGHTS
                if np.vdot(probe_steps, probe_steps) < len(_PROBE_POINTS) * STEP_TOLERANCES[level] ** 2:
                    break
            self._matches[level] = (observation, match)
        return match

    def learn_pair(self) -> None:
        """Add the last aligned pair to the templates or to one prior, in rotation, to bound the time."""
        index = self._pair_count % (4 if self._pair_count < WARM_UP_PAIR_COUNT else 8)
        self._pair_count += 1
        if index < len(self.estimators):
            self.estimators[index].update_prior(self.fields[index])
        elif index % 4 >= 2:
            # The coarse level cannot separate a tool from the tissue behind it, so it takes the fine weights.
            weights = self.templates[1].compute_learning_weights(self._matches[1][1])
            self.templates[0].add_observation(self._matches[0][0], halve_image(weights))
            self.templates[1].add_observation(self._matches[1][0], weights)

    def _observe_grid(self, sampler: PairSampler, grid: SampleGrid) -> Observation:
        return observe_pixels(sampler.sample_pair(grid.evaluate_field(split_eyes(self.fields)), grid.stride))

    def _update_field(
        self,
        index: int,
        estimator: FieldEstimator,
        template: Template,
        match: Match,
        to_image: Floats,
        is_hessian_new: bool,
    ) -> Floats:
        """Apply one step and return it. `to_image` converts gradients on the grid to those in the image."""
        weights, grid = match.weights[index], template.grid
        if is_hessian_new:
            (a, b), (c, d) = to_image.tolist()
            mixing = np.array(
                [[a * a, 2 * a * b, b * b], [a * c, a * d + b * c, b * d], [c * c, 2 * c * d, d * d]]
            )
            estimator.set_hessian(grid.assemble_hessian(template.gradient_products * weights, mixing))
        gradient = grid.project_planes(template.gradients * (weights * match.residuals[index]))
        step = estimator.compute_step(self.fields[index], -to_image @ gradient.reshape(2, -1))
        self.fields[index] += step
        return step


def split_eyes(fields: Floats) -> Floats:
    """Return the left and the right eye's coordinates from the midpoint's and the disparity's."""
    return (_EYE_MIXING @ fields.reshape(2, -1)).reshape(fields.shape)
