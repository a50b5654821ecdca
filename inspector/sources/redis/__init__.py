"""The keys of RedisSaver."""
