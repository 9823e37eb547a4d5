"""The checks that a verdict is drawn from. `verdict.CHECKS` lists them."""
