"""One module of recipes for each module of `lanewise.math` that has generated constants."""
