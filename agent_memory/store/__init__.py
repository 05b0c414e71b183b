"""The versioned key space that everything else is built on."""
