"""The 'user classes' of the corpus. A reader of the databases cannot import them."""

import enum
import operator
from dataclasses import dataclass, field
from typing import Annotated, NamedTuple

from pydantic import BaseModel


class Priority(enum.Enum):
    LOW = "low"
    URGENT = "urgent"


class Address(BaseModel):
    city: str
    postcode: str


class Customer(BaseModel):
    name: str
    address: Address
    tags: list[str] = []


class OrderState(BaseModel):
    customer: Customer
    total: float = 0.0
    coupon: str | None = None
    notes: Annotated[list[str], operator.add] = []


@dataclass
class Line:
    sku: str
    quantity: int


@dataclass
class CartState:
    owner: str
    lines: Annotated[list[Line], operator.add] = field(default_factory=list)
    heaviest: Line | None = None


class Point(NamedTuple):
    x: int
    y: int


class Approval(BaseModel):
    approved: bool
    comment: str = ""


class Voucher:
    """A plain class: msgpack refuses it, so pickle_fallback pickles whatever holds it."""

    def __init__(self, code, percent):
        self.code = code
        self.percent = percent
