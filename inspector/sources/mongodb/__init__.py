"""The collections of MongoDBSaver."""
