"""The standard forecasters of the literature, as baselines: RLS autoregression and a Fourier-series EKF.

The defaults were tuned for the mean closed-loop error on frames 1 to 600 of the eight Hamlyn traces.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from stillheart_core.arrays import Floats
from stillheart_core.forecasting.sampled import HORIZON_COUNT, PAST_COUNT, FrameModel, SampledForecaster
from stillheart_core.forecasting.scoring import ErrorTracker
from stillheart_core.settings import Settings, define_setting

EKF_START_TIME = 4.0
HEART_RATES_HZ = np.arange(0.6, 2.6, 0.01)
_STEPS_AHEAD = np.arange(1, HORIZON_COUNT + 1)


@dataclass(frozen=True)
class RlsSettings(Settings):
    order: int = define_setting(21, "past samples of each axis", (1, 128))
    forgetting: float = define_setting(0.999, "forgetting factor for each 40 ms", (0.9, 1.0))
    ridge: float = define_setting(3.0, "inverse of the initial covariance, mm^2", (1e-6, 1e6))


@dataclass(frozen=True)
class EkfSettings(Settings):
    harmonics: int = define_setting(6, "terms of the Fourier series", (1, 16))
    noise: float = define_setting(0.2, "measurement noise on each axis, mm", (1e-3, 10.0))
    offset_noise: float = define_setting(1.6, "random walk of the offset, mm/sqrt(s)", (0.0, 100.0))
    drift_noise: float = define_setting(0.05, "random walk of the offset's rate, mm/s/sqrt(s)", (0.0, 100.0))
    amplitude_noise: float = define_setting(0.04, "random walk of each coefficient, mm/sqrt(s)", (0.0, 10.0))
    phase_noise: float = define_setting(0.2, "random walk of the phase, rad/sqrt(s)", (0.0, 10.0))
    frequency_noise: float = define_setting(0.03, "random walk of the frequency, rad/s/sqrt(s)", (0.0, 10.0))


class _BaselineModel(ABC):
    """Keeps the latest frames, newest first, and scores the subclass's forecasts."""

    def __init__(self, stride: int, frame_count: int) -> None:
        self._stride, self._frame_count = stride, 0
        self._frames = np.zeros((max(frame_count, (HORIZON_COUNT + 1) * stride), 3))
        self._errors, self._path = ErrorTracker(1, stride), np.zeros((PAST_COUNT + HORIZON_COUNT, 3))

    @abstractmethod
    def _update_forecast(self) -> Floats: ...

    def append_frame(self, frame: Floats) -> None:
        self._frames[1:], self._frames[0] = self._frames[:-1], frame
        self._frame_count += 1
        self._errors.score_frame(frame.astype(np.float32))
        self._path[:PAST_COUNT] = self._frames[(PAST_COUNT - 1) * self._stride :: -self._stride]
        self._errors.get_forecast_slot()[0] = self._path[PAST_COUNT:] = self._update_forecast()

    def predict_path(self) -> tuple[Floats, Floats]:
        return self._path, self._errors.compute_variances().astype(float)


class _RlsModel(_BaselineModel):
    def __init__(self, settings: RlsSettings, stride: int) -> None:
        super().__init__(stride, settings.order * stride)
        size, self._order = 3 * settings.order + 1, settings.order
        self._forgetting, self._max_trace = settings.forgetting ** (1 / stride), size / settings.ridge
        self._covariance, self._weights = np.eye(size) / settings.ridge, np.zeros((HORIZON_COUNT, size, 3))
        # The gain depends on the regressors alone, so each horizon applies the same one when its outcome
        # arrives.
        self._past = np.zeros((HORIZON_COUNT * stride, 2, size))

    def _update_forecast(self) -> Floats:
        frames, stride = self._frames, self._stride
        regressors, gains = self._past[stride - 1 :: stride].swapaxes(0, 1)
        errors = (frames[0] - frames[stride * _STEPS_AHEAD])[:, None] - regressors[:, None] @ self._weights
        self._weights += gains[:, :, None] * errors
        regressor = np.append(frames[: self._order * stride : stride], 1.0)
        projection = self._covariance @ regressor
        denominator = self._forgetting + regressor @ projection
        self._covariance -= np.outer(projection, projection) / denominator
        if self._covariance.trace() < self._max_trace:  # Prevents wind-up on a stationary target.
            self._covariance /= self._forgetting
        self._past[1:], self._past[0] = self._past[:-1], (regressor, projection / denominator)
        return frames[0] + regressor @ self._weights


class _EkfModel(_BaselineModel):
    """The state is the phase, the frequency, and for each axis an offset, its rate and the coefficients."""

    def __init__(self, settings: EkfSettings, stride: int, period: float) -> None:
        super().__init__(stride, round(EKF_START_TIME / period))
        self._settings, self._period = settings, period
        self._orders = np.arange(1, settings.harmonics + 1)
        axis_noise = [
            settings.offset_noise,
            settings.drift_noise,
            *[settings.amplitude_noise] * 2 * settings.harmonics,
        ]
        self._process_noise = period * np.diag(
            np.square([settings.phase_noise, settings.frequency_noise, *axis_noise * 3])
        )
        self._transition = np.eye(len(self._process_noise))
        integrators = np.array([0, *range(2, len(self._transition), len(axis_noise))])
        self._transition[integrators, integrators + 1] = period
        self._state, self._covariance = np.zeros(len(self._transition)), 0.01 * np.eye(len(self._transition))

    def _compute_basis(self, lead_times: Floats) -> Floats:
        angles = (self._state[0] + self._state[1] * lead_times)[:, None] * self._orders
        return np.column_stack([np.ones_like(lead_times), lead_times, np.cos(angles), np.sin(angles)])

    def _update_forecast(self) -> Floats:
        if self._frame_count < len(self._frames):
            return self._frames[0]
        if self._frame_count == len(self._frames):
            self._initialise_state()
        else:
            self._filter_frame()
        return (
            self._compute_basis(self._period * self._stride * _STEPS_AHEAD) @ self._state[2:].reshape(3, -1).T
        )

    def _initialise_state(self) -> None:
        times = -self._period * np.arange(len(self._frames))
        trend = np.vander(times, 4)
        detrended = self._frames - trend @ np.linalg.lstsq(trend, self._frames, rcond=None)[0]
        spectrum = np.exp(2j * np.pi * HEART_RATES_HZ[:, None] * times) @ detrended
        self._state[1] = 2 * np.pi * HEART_RATES_HZ[np.square(np.abs(spectrum)).sum(axis=1).argmax()]
        # The higher-order trend terms keep breathing out of the coefficients, and are then dropped.
        basis = np.column_stack([trend[:, :-2], self._compute_basis(times)])
        gram = basis.T @ basis + np.eye(basis.shape[1])
        self._state[2:] = np.linalg.solve(gram, basis.T @ self._frames)[trend.shape[1] - 2 :].T.ravel()

    def _filter_frame(self) -> None:
        self._state = self._transition @ self._state
        covariance = self._transition @ self._covariance @ self._transition.T + self._process_noise
        basis, coefficients = self._compute_basis(np.zeros(1))[0], self._state[2:].reshape(3, -1)
        cosines, sines = basis[2:].reshape(2, -1) * self._orders
        phase_slopes = coefficients[:, 2:] @ np.append(-sines, cosines)
        jacobian = np.column_stack([phase_slopes, np.zeros(3), np.kron(np.eye(3), basis)])
        cross = jacobian @ covariance
        gain = np.linalg.solve(cross @ jacobian.T + self._settings.noise**2 * np.eye(3), cross).T
        self._state += gain @ (self._frames[0] - coefficients @ basis)
        covariance -= gain @ cross
        self._covariance = (covariance + covariance.T) / 2


class RlsForecaster(SampledForecaster):
    """Vector autoregression, fitted by recursive least squares for each horizon.

    Takes `RlsSettings` fields.
    """

    def __init__(self, **settings: float) -> None:
        super().__init__()
        self._settings = RlsSettings().replace_values(settings)

    def create_model(self, stride: int, period: float) -> FrameModel:
        return _RlsModel(self._settings, stride)


class EkfForecaster(SampledForecaster):
    """An extended Kalman filter on a Fourier series with a drifting offset. Takes `EkfSettings` fields."""

    def __init__(self, **settings: float) -> None:
        super().__init__()
        self._settings = EkfSettings().replace_values(settings)

    def create_model(self, stride: int, period: float) -> FrameModel:
        return _EkfModel(self._settings, stride, period)
