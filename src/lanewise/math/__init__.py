"""Math functions, written once on the primitives of `ir`, so that every target gives the same bits."""
