"""`wakegate status --watch`"""
