"""A backtest's results: as figures, in words and as a page."""
