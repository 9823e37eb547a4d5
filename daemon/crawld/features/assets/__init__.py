"""Fetches the images, styles and scripts that pages embed."""
