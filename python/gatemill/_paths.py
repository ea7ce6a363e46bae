# SPDX-License-Identifier: Apache-2.0
"""Where the C side is: inside an installed package, or in a checkout's build folder."""

import os

_PACKAGE = os.path.dirname(os.path.realpath(__file__))

if os.path.isdir(f"{_PACKAGE}/native"):
    LIBRARIES, COMMAND = f"{_PACKAGE}/native/lib", f"{_PACKAGE}/native/bin/gatemill"
else:
    _CHECKOUT = os.path.dirname(os.path.dirname(_PACKAGE))
    LIBRARIES = os.path.join(_CHECKOUT, os.environ.get("GATEMILL_BUILD", "build"))
    COMMAND = f"{LIBRARIES}/gatemill"
