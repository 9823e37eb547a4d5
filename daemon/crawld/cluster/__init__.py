"""Several daemons on one PostgreSQL store. The engine sees it only as a Coordinator."""
