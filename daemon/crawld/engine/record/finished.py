"""What fetching hands over to recording."""

import math
from dataclasses import dataclass

from crawld.model.tasks import Refusal, Result


@dataclass(slots=True)
class Finished:
    """What became of a URL: the result of its request, or else why it needed none."""

    url: int
    result: Result | None = None
    refusal: Refusal | None = None
    variant: int = 0  # the job's, when the request was sent
    is_alike: bool | None = None  # as its stored copy, if the two bodies were compared
    is_counted: bool = False  # its attempt was committed before the request
    was_alone: bool = False  # so if a process died, it died of this URL
    sent_at: float = math.inf  # by the wall clock
    was_asset: bool = False  # when it was claimed
