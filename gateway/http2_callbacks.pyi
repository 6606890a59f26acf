# Its functions are for other compiled modules only.
