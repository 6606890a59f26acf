"""Each wake, with its cause and phases, and when each service was awake."""
