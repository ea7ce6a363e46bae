# SPDX-License-Identifier: Apache-2.0
"""The version of what is pickled.

A state holds only built-in types, NumPy arrays and public names of this package. To change one,
raise FORMAT, keep reading the earlier ones, and add a sample to tests/python/pickles.
"""

from __future__ import annotations

from typing import Any

from ._errors import InputError

FORMAT = 1


def stamped(state: dict[str, Any]) -> dict[str, Any]:
    return {"gatemill_format": FORMAT, **state}


def opened(state: dict[str, Any]) -> dict[str, Any]:
    content = dict(state)
    if (version := content.pop("gatemill_format")) > FORMAT:
        raise InputError(
            f"the pickle is of format {version}, and the newest known here is {FORMAT}; "
            "upgrade Gatemill"
        )
    return content
