"""What a run has changed, with the edits that many pages share told once."""
