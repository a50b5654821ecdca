"""Superseded by `Address`."""

from dataclasses import dataclass, field

from inspector.storage import Database, _parse, is_postgres
from inspector.storage.writing import Writer


@dataclass(frozen=True)
class Destination:
    target: str = field(repr=False)
    label: str
    exists: bool = True

    @classmethod
    def of(cls, db: Database) -> "Destination":
        return cls(db.target, db.label)

    @classmethod
    def named(cls, target: str) -> "Destination":
        address = _parse(target)
        address.check_destination()
        return cls(str(address.file or target), address.label, address.exists())

    @property
    def is_server(self) -> bool:
        return is_postgres(self.target)

    def writer(self) -> Writer:
        writer = _parse(self.target).writer()
        writer.label = self.label
        return writer
