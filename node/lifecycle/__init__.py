"""A study's life: the facts about it, and what each destination should hold."""
