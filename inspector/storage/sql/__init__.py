"""SQLite and PostgreSQL: reading, writing, read-ahead and the store. All the SQL."""
