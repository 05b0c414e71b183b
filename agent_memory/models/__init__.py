"""The models that the engine calls: embedders and chat models."""
