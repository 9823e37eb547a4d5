"""Moves the wall clock of a process that has this folder on its path."""

import os
import time

_real_time, _seconds = time.time, float(os.environ["DAYS_LATER"]) * 86400
time.time = lambda: _real_time() + _seconds
