"""The dashboard's screens. Each module has one `blueprint`."""
