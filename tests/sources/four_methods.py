"""The least that a new kind of source has to be: here, one over lists in memory."""

from inspector.storage import Address, Database, SqliteAddress, ThreadKey


class Lists(Database):
    def __init__(self, address, links, rows, writes):
        super().__init__(address)
        self._links, self._rows, self._writes = links, rows, writes

    def thread_keys(self, *, contains="", wrote=None, limit=None):
        keys = []
        for thread, links in self._links.items():
            roots = [id for id, ns, _ in links if not ns]
            channels = {write.channel for write in self._writes if write.thread == thread}
            if contains.casefold() in thread.casefold() and wrote in {None, *channels}:
                keys.append(ThreadKey(thread, max(roots), min(roots), len(links)))
        return sorted(keys, key=lambda key: key.head, reverse=True)[:limit]

    def links(self, thread, newest=None):
        return list(self._links.get(thread, ()))

    def checkpoints(self, keys):
        return (self._rows[key] for key in keys if key in self._rows)

    def writes(self, keys):
        return (write for key in keys for write in self._writes if write[:3] == key)


class ListsAddress(Address):
    """Its lists are filled from a SQLite file."""

    def __init__(self, path):
        self.label = self.name = self.identity = f"lists://{path}"
        self._path = path

    def open(self):
        with SqliteAddress(self._path).open() as db:
            links = {key.thread: db.links(key.thread) for key in db.thread_keys()}
            keys = [(thread, ns, id) for thread in links for id, ns, _ in links[thread]]
            rows = {row[:3]: row for row in db.checkpoints(keys)}
            return Lists(self, links, rows, list(db.writes(keys)))
