"""The forms of a daemon's log. Apart from `logs`, so that the command line need not load that."""

FORMATS = ("text", "json")
FORMAT_VARIABLE = "WAKEGATE_LOG_FORMAT"
