"""One package for each op family. docs/architecture.md says what a family holds."""
