"""Chat and embedding models, each behind one small interface."""
