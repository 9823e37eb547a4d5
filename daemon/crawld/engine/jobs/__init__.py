"""The jobs: their settings in force, and who they say they are."""
