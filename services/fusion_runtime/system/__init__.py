"""Files, locks, retries, threads and caches."""
