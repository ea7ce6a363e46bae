# SPDX-License-Identifier: Apache-2.0
"""What a call did, and where its time went."""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Iterable, Iterator
from typing import Any

from . import _display
from ._errors import warn
from ._library import Path, gm, text
from ._structs import STAGES, gm_report, plain

# Each stage's name, by that of its field.
_STAGES = {f"{name}_seconds": name for name in map(plain, map(gm.stage_name, range(STAGES)))}


class Report(dict[str, Any]):
    """The fields of the command's --report, as keys and as attributes."""

    __module__ = "gatemill"

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(f"the report has no field {name!r}; it has {', '.join(self)}")
        return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *self]

    def _repr_html_(self) -> str:
        fields = [
            (name, value)
            for name, value in self.items()
            if (value or name == "redone_rows")
            and name not in _STAGES
            and not isinstance(value, list)
        ]
        stages = {
            f"{stage} ({self.source if stage in ('send', 'wait') else 'measured'})": self[name]
            for name, stage in _STAGES.items()
            if self.get(name)
        }
        tables = [value._repr_html_() for value in self.values() if hasattr(value, "_repr_html_")]
        split = _display.bars("Where the time went", stages)
        return "".join([_display.table("Report", fields), split, *tables])


def of_run(run: gm_report, **more: Any) -> Report:
    fields = run.as_dict()
    stages = zip(_STAGES, fields.pop("stage_seconds"))
    return Report({**fields, **dict(stages), **more})


def _as_struct(report: Report) -> gm_report:
    given = {**report, "stage_seconds": tuple(report[name] for name in _STAGES)}
    values = (given[field[0]] for field in gm_report._fields_)
    return gm_report(*(value.encode() if isinstance(value, str) else value for value in values))


def total(reports: Iterable[Report], **more: Any) -> Report:
    """Several runs as one."""
    whole, parts = gm_report(), list(map(_as_struct, reports))
    for part in parts:
        gm.report_add(whole, part)
    return of_run(whole, **more)


@contextlib.contextmanager
def trace(path: Path) -> Iterator[None]:
    """Records the calls in a `with` block, in Chrome's trace format, which Perfetto opens."""
    gm.file_check_writable(text(path))
    gm.trace_begin()
    dropped = ctypes.c_uint64()
    try:
        yield
        gm.trace_end(text(path), ctypes.byref(dropped))
    finally:
        gm.trace_discard()
    if dropped.value:
        warn(f"the trace is full, and lacks its last {dropped.value} events", UserWarning)
