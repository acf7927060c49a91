"""What the benchmarks of language and speech models share."""
