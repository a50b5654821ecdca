"""State as a pydantic model (`invoice`) and as a dataclass (`trip`), holding objects."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from decimal import Decimal
from typing import Any

from langgraph.graph import START, StateGraph
from pydantic import BaseModel, Field


class Line(BaseModel):
    name: str
    qty: int = Field(gt=0)
    price: Decimal


class Invoice(BaseModel):
    customer: str
    lines: list[Line] = []
    total: Decimal = Decimal(0)
    due: date | None = None


def itemise(state: Invoice) -> dict[str, Any]:
    return {
        "lines": [
            Line(name="paper", qty=3, price=Decimal("4.50")),
            Line(name="ink", qty=1, price=Decimal("21.00")),
        ]
    }


def add_up(state: Invoice) -> dict[str, Any]:
    return {"total": sum(line.qty * line.price for line in state.lines)}


def set_due(state: Invoice) -> dict[str, Any]:
    return {"due": date(2025, 3, 1) + timedelta(days=30 if state.total < 100 else 60)}


billing = StateGraph(Invoice)
billing.add_sequence([itemise, add_up, set_due])
billing.add_edge(START, "itemise")
invoice = billing.compile()


@dataclass
class Stop:
    city: str
    nights: int


@dataclass
class Trip:
    cities: list[str]
    stops: list[Stop] = field(default_factory=list)
    budget: int = 0


def plan(state: Trip) -> dict[str, Any]:
    return {"stops": [Stop(city, nights=2) for city in state.cities]}


def estimate(state: Trip) -> dict[str, Any]:
    return {"budget": 90 * sum(stop.nights for stop in state.stops)}


planning = StateGraph(Trip)
planning.add_sequence([plan, estimate])
planning.add_edge(START, "plan")
trip = planning.compile()
