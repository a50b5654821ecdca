"""Why a run went wrong: the suspects, the search for a cause, and what came of it."""
