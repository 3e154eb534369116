"""Downloads of open data sets."""
