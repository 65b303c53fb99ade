"""Side-by-side measurements. Run them with `make benchmarks`."""
