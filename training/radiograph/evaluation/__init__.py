"""The figures of the radiograph model card, and the fit of its intervals."""
