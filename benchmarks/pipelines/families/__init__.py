"""The definitions, in a module for each family. All modules here are imported."""
