"""Watches a function run, through an instrumented copy of it."""
