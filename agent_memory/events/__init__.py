"""What happens in a store, as events. They are read from its records, so they cost a write nothing."""
