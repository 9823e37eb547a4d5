"""What pages, style sheets and scripts embed, and the rewriting of their addresses."""
