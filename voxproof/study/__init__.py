"""Evaluation: the one evaluator, its metrics and results, and the benchmark suites."""
