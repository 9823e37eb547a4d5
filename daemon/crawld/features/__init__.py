"""What crawld does beyond fetching and recording. Each feature joins the engine at the seams in engine/seams.py."""
