"""The review page, in the console and for a researcher's folder."""
