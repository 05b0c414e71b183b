"""The knowledge graph: a view of facts and of what each memory mentions."""
