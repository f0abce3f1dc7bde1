//! Reads AMD GPU code objects, their metadata and their containers.
