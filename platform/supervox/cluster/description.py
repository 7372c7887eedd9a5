"""What `--cluster` names: a scheduler's address, or a TOML file whose `kind` picks one of these."""

import datetime
import os
import re
from typing import Annotated, Any, Literal, Self

from dask.utils import parse_bytes, parse_timedelta
from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

from supervox.errors import SupervoxError, listing
from supervox.settings import Settings, as_list
from supervox.storage import Location, Url, read_toml, validate

MAX_LOCAL_WORKERS = 1024

_ADDRESS = re.compile(r"((tcp|tls)://)?([\w.-]+|\[[0-9a-fA-F:]+\]):\d{1,5}/?")
_BYTES_PER_CORE = 2 << 30


def _bytes(typed: Any) -> int:
    if not re.fullmatch(r"\d+(\.\d+)? ?[MGT]i?B?", str(typed).strip(), re.IGNORECASE):
        raise ValueError('give an amount with its unit, such as "4GB"')
    return int(parse_bytes(typed))


def _seconds(typed: Any) -> float:
    """Batch systems disagree on what "02:00" and a bare number mean, so neither is taken."""
    text = typed.isoformat() if isinstance(typed, datetime.time) else str(typed).strip()
    if clock := re.fullmatch(r"(?:(\d+)-)?(\d+):(\d\d):(\d\d)", text):
        return sum(int(count or 0) * unit for count, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
    if re.fullmatch(r"\d+(\.\d+)? ?(s|seconds?|m|minutes?|h|hours?|d|days?)", text):
        return float(parse_timedelta(text))
    raise ValueError('give a time such as "02:00:00", "90m" or "2h"')


def _shaped(pattern: str, remedy: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(remedy)
        return text

    return AfterValidator(check)


type Bytes = Annotated[int, BeforeValidator(_bytes), Field(gt=0)]
type Seconds = Annotated[float, BeforeValidator(_seconds), Field(gt=0)]
type Count = Annotated[int, Field(ge=1, le=100_000, strict=True)]
type Word = Annotated[str, _shaped(r"\w[\w.,@:/+-]*", "use only letters, digits and _.,@:/+-")]
type Line = Annotated[str, _shaped(r"[^\x00-\x1f]+", "give one line of text")]
type ScriptLines = Annotated[tuple[Line, ...], BeforeValidator(as_list)]
type Label = Annotated[str, _shaped(r"[a-z0-9]([a-z0-9.-]*[a-z0-9])?", "use only lower-case letters, digits and -")]
type Dashboard = Annotated[
    str,
    BeforeValidator(lambda typed: f"127.0.0.1:{typed}" if str(typed).isdigit() else str(typed)),
    _shaped(r"[\w.-]+:\d{1,5}", 'give a port on loopback, such as 8787, or "HOST:PORT"'),
]
type Range = Annotated[
    tuple[Annotated[int, Field(ge=0, strict=True)], Count],
    BeforeValidator(lambda typed: typed if isinstance(typed, list) else [typed, typed]),
    AfterValidator(lambda ends: tuple(sorted(ends))),
]
"""A number, or a minimum and a maximum."""


class _ClusterSettings(Settings):
    model_config = ConfigDict(validate_default=False)  # defaults are in bytes and seconds


class Local(_ClusterSettings):
    workers: Annotated[Count, Field(le=MAX_LOCAL_WORKERS)] | None = None
    dashboard: Dashboard | None = None


class Tls(_ClusterSettings):
    ca: str
    certificate: str
    key: str | None = None


class Remote(_ClusterSettings):
    """A scheduler that is already running."""

    address: Annotated[str, _shaped(_ADDRESS.pattern, "give an address such as tls://HOST:8786")]
    tls: Tls | None = None
    wait: Seconds | None = None


class Gateway(_ClusterSettings):
    address: str | None = None
    proxy_address: str | None = None
    workers: Range
    options: dict[str, Any] = {}
    wait: Seconds = 30 * 60


class Driver(_ClusterSettings):
    """What `submit` asks for the driver, which also holds a batch cluster's scheduler."""

    cores: Count = 1
    memory: Bytes = 8 << 30


class BatchDriver(Driver):
    walltime: Seconds | None = None
    queue: Word | None = None
    directives: ScriptLines | None = None
    jobqueue: dict[str, Any] | None = None


class BatchCluster(_ClusterSettings):
    kind: Literal["slurm", "pbs", "sge", "lsf", "htcondor"]
    jobs: Range
    cores: Count = 1
    memory: Bytes | None = None
    walltime: Seconds = 3600
    lifetime: Seconds | None = None
    idle: Seconds = 120
    queue: Word | None = None
    account: Word | None = None
    directives: ScriptLines = ()
    jobqueue: dict[str, Any] = {}
    setup: ScriptLines = ()
    python: Line | None = None
    folder: Line = "."
    interface: Word | None = None
    scheduler_interface: Word | None = None
    dashboard: Dashboard | None = None
    driver: BatchDriver = BatchDriver()

    @property
    def job_memory(self) -> int:
        return self.memory or self.cores * _BYTES_PER_CORE

    @model_validator(mode="after")
    def _retires_in_time(self) -> Self:
        if self.lifetime and self.lifetime >= self.walltime:
            raise ValueError("lifetime must be shorter than walltime, so that workers can hand their results over")
        return self


class Volume(_ClusterSettings):
    claim: Label
    path: Annotated[str, _shaped(r"(/\w[\w.-]*)+", "give an absolute path, such as /data")] = "/data"
    workers: bool = True


class Kubernetes(_ClusterSettings):
    image: Word
    workers: Count
    volume: Volume
    memory: Bytes = _BYTES_PER_CORE
    namespace: Label | None = None
    service_account: Label | None = None
    secrets: Annotated[tuple[Label, ...], BeforeValidator(as_list)] = ()
    pod: dict[str, Any] = {}
    wait: Seconds = 30 * 60
    dashboard: Dashboard | None = None
    driver: Driver = Driver()


type Description = Local | Remote | Gateway | BatchCluster | Kubernetes

_KINDS: dict[str, type[Description]] = {
    "local": Local,
    "scheduler": Remote,
    **dict.fromkeys(("slurm", "pbs", "sge", "lsf", "htcondor"), BatchCluster),
    "gateway": Gateway,
    "kubernetes": Kubernetes,
}


def describe(cluster: Url) -> Description:
    """Read what `--cluster` names: a scheduler's address, or a cluster file."""
    text = os.fspath(cluster).strip()
    if _ADDRESS.fullmatch(text):
        return Remote(address=text.rstrip("/"))
    if re.match("(tcp|tls)://", text):
        raise SupervoxError(f"{Location(text)} is not a scheduler's address, which looks like tls://HOST:8786")
    file = Location.of(cluster)
    values = read_toml(file)
    kind = str(values.pop("kind", "")).lower()
    if kind not in _KINDS:
        raise SupervoxError(f'{file} needs a line such as kind = "slurm". The kinds are: {listing(_KINDS)}')
    description = validate(_KINDS[kind], values | {"kind": kind} if _KINDS[kind] is BatchCluster else values, file)
    if isinstance(description, Remote) and description.tls:  # their paths start at the cluster file
        paths = {name: (file.parent / os.path.expanduser(path)).url for name, path in description.tls if path}
        return description.model_copy(update={"tls": Tls(**paths)})
    return description
