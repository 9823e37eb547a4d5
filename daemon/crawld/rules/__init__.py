"""Pure decisions: values in, verdicts out, and no I/O."""
