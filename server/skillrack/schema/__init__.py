"""JSON Schemas: made fit to publish, then enforced."""
