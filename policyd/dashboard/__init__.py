"""The pages that show policyd in a browser, and the way in to them."""
