"""A hospital’s labelled cases: read, checked, stored and split by patient."""
