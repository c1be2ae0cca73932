"""What a bundle says of itself: the names, units and evidence that the table leaves out."""

from pydantic import BaseModel, ValidationError

from ground.export.program import Format
from ground.logs import LogFormat, TimeUnit
from onboard.bundle import FORMAT_VERSION, MANIFEST, Bundle, damaged
from onboard.diagnosis import Diagnoser
from onboard.forecast import Forecast


class Trace(BaseModel):
    """A signal of the table, and how to read it."""

    signal: int
    scale: float
    offset: float

    @property
    def format(self) -> Format:
        return Format(self.scale, self.offset)


class ChannelInfo(BaseModel):
    name: str
    column: str
    unit: str
    max_age_s: float
    low: float
    high: float
    resolution: float
    swing: float
    logged_unit: str


class Threshold(BaseModel):
    """One of a check's tests: it fails while the trace is outside low..high."""

    name: str
    unit: str
    trace: Trace
    low: float | None
    high: float | None
    calibrated: bool


class Goodness(BaseModel):
    """Tests of a healthy residual. quantiles: pairs of a Gaussian's and its own, in deviations."""

    samples: int
    autocorrelation: list[float]
    ljung_box: float
    ljung_box_p: float
    kolmogorov_smirnov: float
    kolmogorov_smirnov_p: float
    quantiles: list[tuple[float, float]]


class ModelInfo(BaseModel):
    kind: str
    inputs: list[str]
    rules: list[str]
    residual_spread: float
    fixed_point_error: float
    onnx: str | None = None
    goodness: Goodness | None = None


class CheckInfo(BaseModel):
    name: str
    kind: str
    summary: str
    signal: int
    channel: str
    unit: str
    persistence_s: float
    thresholds: list[Threshold]
    measured: Trace
    expected: Trace | None = None
    model: ModelInfo | None = None
    notes: list[str] = []
    regions: list[int] = []


class HealthyAlarm(BaseModel):
    log: str
    time: float
    check: str


class Calibration(BaseModel):
    """How the monitor did on healthy data that its models were not fitted to."""

    budget_per_hour: float
    hours: float
    false_alarms: int
    alarms: list[HealthyAlarm]
    logs: dict[str, str]  # each name, and its file's SHA-256


class Footprint(BaseModel):
    table_bytes: int
    memory_bytes: int
    operations: int
    constants_read_per_tick: int


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    identity: int
    rate_hz: float
    time_column: str | None
    time_unit: TimeUnit | None
    row_rate_hz: float | None
    channels: list[ChannelInfo]
    checks: list[CheckInfo]
    calibration: Calibration
    footprint: Footprint
    diagnoser: Diagnoser | None = None
    forecasts: list[Forecast] = []

    @classmethod
    def of(cls, bundle: Bundle) -> "Manifest":
        try:
            return cls.model_validate(bundle.manifest)
        except ValidationError as error:
            place = ".".join(map(str, error.errors()[0]["loc"]))
            raise damaged(bundle.path, f"{MANIFEST} is malformed at {place}") from None

    @property
    def log_format(self) -> LogFormat:
        return LogFormat(self.time_column, self.time_unit, self.row_rate_hz)
