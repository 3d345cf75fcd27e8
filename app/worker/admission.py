"""Which waiting draws may be called now: a fair share of each endpoint, within each experiment's limits."""

import heapq
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from app.domain.flow import Flow
from app.store.flow import Rival, Terms
from app.worker.lanes import Flight, Lane


@dataclass(slots=True)
class Purse:
    """What an experiment may still reserve."""

    tokens: float
    usd: float
    in_flight_elsewhere: int
    refused: dict[Lane, Flight] = field(default_factory=dict)
    """The lanes with no call that fits, each with a call that does not."""

    def first_that_fits(self, lane: Lane) -> Flight | None:
        for draw in lane.ready:
            flight = lane.flight(draw)
            if flight.tokens <= self.tokens and flight.usd <= self.usd:
                return flight
        self.refused[lane] = lane.flight(lane.ready[0])
        return None

    def explain(self, terms: Terms) -> str:
        flight = min(self.refused.values(), key=lambda flight: flight.tokens)
        if flight.usd > self.usd:
            left, needed = f"${max(0, self.usd):.4f} of max_usd ${terms.max_usd:g}", f"${flight.usd:.4f}"
        else:
            left, needed = f"{max(0, self.tokens):,} of max_tokens {terms.max_tokens:,}", f"{flight.tokens:,}"
        return f"The next call could take {needed}, with only {left} left. Raise the limit to go on."


@dataclass(slots=True, order=True)
class _Claim:
    """The claim with the fewest calls per draw of a row goes first, so arms advance row by row together."""

    level: float
    served_at: float
    endpoint: str = field(compare=False)
    width: int = field(compare=False)
    waiting: int = field(compare=False)
    lane: Lane | None = field(compare=False, default=None)


def admit(
    lanes: Sequence[Lane],
    rivals: Sequence[Rival],
    *,
    flows: Mapping[str, Flow],
    free_slots: dict[str, int],
    purses: Mapping[int, Purse],
    room: int,
    now: float,
) -> Iterator[Flight]:
    """Slots that fall to another worker's arms are left free, for it to take on its next turn."""
    claims = [
        _Claim(
            lane.in_flight / lane.arm.width,
            lane.served_at,
            lane.spec.endpoint,
            lane.arm.width,
            len(lane.ready),
            lane,
        )
        for lane in lanes
    ] + [_Claim(r.in_flight / r.width, r.served_at, r.endpoint, r.width, r.waiting) for r in rivals]
    heapq.heapify(claims)
    while claims and room > 0:
        claim = heapq.heappop(claims)
        if claim.waiting == 0 or free_slots.get(claim.endpoint, 0) <= 0:
            continue
        if lane := claim.lane:
            flight = _reserve(lane, flows[claim.endpoint], purses.get(lane.arm.experiment_id))
            if flight is None:
                continue
            lane.served_at = now
            room -= 1
            yield flight
        free_slots[claim.endpoint] -= 1
        claim.waiting -= 1
        claim.level += 1 / claim.width
        heapq.heappush(claims, claim)


def _reserve(lane: Lane, flow: Flow, purse: Purse | None) -> Flight | None:
    flight = purse.first_that_fits(lane) if purse else lane.flight(lane.ready[0])
    if flight is None or not flow.take(flight.tokens):
        return None
    if purse:
        purse.tokens -= flight.tokens
        purse.usd -= flight.usd
    lane.ready.remove(flight.draw)
    lane.hold(flight)
    return flight
